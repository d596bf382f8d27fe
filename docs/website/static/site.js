// Figures that enlarge, and tables that fit the screen or say that they scroll.
document.addEventListener("DOMContentLoaded", () => {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.className = "enlarged";
  dialog.innerHTML = '<button type="button">Close</button><div><img></div>';
  dialog.addEventListener("click", () => dialog.close());

  for (const image of document.querySelectorAll("article img")) {
    const link = image.closest("a") ?? document.createElement("a");
    if (!link.href) {
      link.href = image.src;
      image.replaceWith(link);
      link.append(image);
    }
    if (link.href !== image.src) continue;
    link.title = "Enlarge this figure";
    link.classList.add("figure");
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const large = Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt });
      large.style.width = `${Math.max(image.naturalWidth, 1.5 * image.clientWidth)}px`;
      dialog.showModal();
    });
  }

  for (const wrapper of document.querySelectorAll("article .table-wrapper")) {
    const hint = Object.assign(document.createElement("p"), { className: "scrolls", hidden: true });
    hint.textContent = "Scroll sideways for more columns →";
    wrapper.before(hint);
    const measure = () => {
      hint.hidden = wrapper.scrollWidth <= wrapper.clientWidth + 1;
      wrapper.tabIndex = hint.hidden ? -1 : 0; // so that the arrow keys can scroll it
    };
    const observer = new ResizeObserver(measure);
    for (const element of [wrapper, wrapper.firstElementChild]) observer.observe(element);
  }

  // A table of numbers scrolls sideways on a phone. A table of sentences becomes a list instead.
  for (const table of document.querySelectorAll("article table.docutils")) {
    const cells = [...table.querySelectorAll("td")];
    if (!cells.some((cell) => cell.textContent.length > 50)) continue;
    table.classList.add("wordy");
    const titles = [...table.querySelectorAll("th")].map((title) => title.textContent.trim());
    for (const cell of cells) cell.dataset.title = titles[cell.cellIndex] ?? "";
    for (const word of table.querySelectorAll("code .pre")) {
      if (word.textContent.length < 20) continue;
      const pieces = word.textContent.split(/(?<=[_./])/);
      word.replaceChildren(...pieces.flatMap((piece) => [piece, document.createElement("wbr")]));
      word.style.whiteSpace = "normal";
    }
  }
});
