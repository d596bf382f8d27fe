// How search hits are ranked. A reader who looks for an idea gets the tutorials before the
// reference, and one who types a name, such as GCNClassifier or check_gradients, gets its entry.
var Scorer = {
  score([page, title, anchor, description, score]) {
    const isName = /\w[A-Z_.]\w/.test(new URLSearchParams(location.search).get("q"));
    if (page.startsWith("api/")) return isName ? score : score - 100;
    return page.startsWith("tutorials/pages/") ? score + 3 : score;
  },
  // The rest are Sphinx's own weights.
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
