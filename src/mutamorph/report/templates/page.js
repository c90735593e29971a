const dialog = document.querySelector("dialog");
const large = dialog.querySelector(".large");
let opened = { pairs: [], place: 0, reveal() {} };

// Shows the first of `items`, and more of them on request. Returns a function that shows `count`.
function page(block, all, items, first, said = () => {}) {
  const more = block.querySelector(".more");
  let most = 0;
  const show = (count) => {
    most = Math.max(most, count);
    const shown = new Set(items.slice(0, most));
    for (const item of all) item.hidden = !shown.has(item);
    more.hidden = items.length <= most;
    said(shown.size);
  };
  more.onclick = () => {
    const next = items[most];
    show(4 * most);
    next.querySelector("button")?.focus();
  };
  show(first);
  return show;
}

function open(place) {
  const pair = opened.pairs[place];
  if (!pair) return;
  opened.place = place;
  const [title, ...parts] = [...pair.children].map((part) => (part.content ?? part).cloneNode(true));
  dialog.querySelector("h2").textContent = title.textContent;
  large.replaceChildren(...parts);
  const pixels = large.querySelector(".pixels");
  if (pixels) {
    const sides = [...pixels.children];
    large.querySelector(".current")?.prepend(Object.assign(sides[1].cloneNode(), { alt: "" }));
    // The browser subtracts one picture from the other.
    const difference = Object.assign(document.createElement("div"), { className: "difference" });
    difference.append(...sides.map((side) => side.cloneNode()));
    difference.setAttribute("role", "img");
    difference.setAttribute("aria-label", "difference");
    pixels.append(difference);
    const caption = document.createElement("small");
    caption.textContent = "difference, 4 times as bright";
    large.querySelector(".answers").append(caption);
  }
  if (!dialog.open) dialog.showModal();
}

dialog.addEventListener("click", ({ target }) => {
  if (target === dialog) dialog.close();
  else if (target.matches("button[value]")) open(opened.place + Number(target.value));
});
dialog.addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) open(opened.place + step);
});
dialog.addEventListener("close", () => {
  opened.reveal(opened.place + 1);
  opened.pairs[opened.place].querySelector("button").focus();
});

for (const gallery of document.querySelectorAll(".gallery")) {
  const selects = [...gallery.querySelectorAll("select")];
  const pairs = [...gallery.querySelectorAll(".pair")];
  const tags = new Map(pairs.map((pair) => [pair, JSON.parse(pair.dataset.tags)]));
  const has = (pair, name, value) => !value || tags.get(pair)[name].includes(value);
  const matching = (some) => pairs.filter((p) => some.every(({ name, value }) => has(p, name, value)));

  const filter = () => {
    // Each choice counts what it would show beside the other filters, so none leads to nothing.
    for (const select of selects) {
      const others = matching(selects.filter((other) => other !== select));
      for (const option of select.options) {
        const count = others.filter((pair) => has(pair, select.name, option.value)).length;
        option.textContent = `${option.value || "All"} (${count})`;
        option.disabled = !count;
      }
    }
    const matches = matching(selects);
    const reveal = page(gallery, pairs, matches, 12, (shown) => {
      gallery.querySelector("output").value = `Showing ${shown} of ${matches.length} examples`;
    });
    matches.forEach((pair, place) => {
      pair.onclick = () => {
        opened = { pairs: matches, place, reveal };
        open(place);
      };
    });
  };
  gallery.addEventListener("change", filter);
  // After Back, the browser restores the filters late, and without a change event.
  addEventListener("pageshow", () => setTimeout(filter));
  filter();
}

for (const block of document.querySelectorAll(".paged")) {
  const pictures = [...block.querySelectorAll("li")];
  page(block, pictures, pictures, 24);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
