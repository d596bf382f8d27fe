"""Graph convolutional networks that learn their graph, with every gradient written by hand."""
