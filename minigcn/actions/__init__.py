"""What knows about actions: from clips to labels, timelines and explanations. Read `model`."""
