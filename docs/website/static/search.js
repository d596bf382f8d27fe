// Put an excerpt under each search hit. PAGE_TEXTS comes from texts.js, which excerpts.py writes.
document.addEventListener("DOMContentLoaded", () => {
  const query = (new URLSearchParams(location.search).get("q") ?? "").toLowerCase().trim();
  const words = query.split(/[^\p{L}\p{N}_]+/u).filter(Boolean);
  // The search finds "gradient" for "gradients", so each word's stem is looked for as well.
  const stems = words.map((word) => new Stemmer().stemWord(word).replace(/(?<=...)i$/, ""));
  const wanted = [query, ...[...words, ...stems].sort((a, b) => b.length - a.length)];
  const root = new URL(".", location.href).pathname;

  function excerpt(link) {
    const sections = PAGE_TEXTS[decodeURIComponent(link.pathname.slice(root.length))] ?? [];
    const named = sections.filter(([anchor]) => `#${anchor}` === decodeURIComponent(link.hash));
    const text = (named.length ? named : sections).map(([, words]) => words).join(" ");
    const word = wanted.find((word) => text.toLowerCase().includes(word)) ?? "";
    const at = text.toLowerCase().indexOf(word);
    const start = at < 90 ? 0 : Math.min(at, text.indexOf(" ", at - 90) + 1);
    const end = at + word.length + 170;
    const [paragraph, mark] = ["p", "mark"].map((tag) => document.createElement(tag));
    paragraph.className = "context";
    mark.textContent = text.slice(at, at + word.length);
    paragraph.append(start ? "…" : "", text.slice(start, at), mark);
    paragraph.append(text.slice(at + word.length, end), end < text.length ? "…" : "");
    return paragraph;
  }

  const results = document.getElementById("search-results");
  const fill = () => {
    for (const hit of results.querySelectorAll("li:not(:has(.context))")) {
      hit.append(excerpt(hit.querySelector("a")));
    }
  };
  new MutationObserver(fill).observe(results, { childList: true, subtree: true });
  fill();
});
