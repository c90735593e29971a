const PAGE = 12;

for (const gallery of document.querySelectorAll(".gallery")) {
  const [relation, group] = gallery.querySelectorAll("select");
  const pairs = [...gallery.querySelectorAll(".pair")];
  const more = gallery.querySelector("button");

  // A leading + asks for every composite with that step.
  const hasRelation = ({ dataset }) =>
    relation.value.startsWith("+")
      ? dataset.relation.split("+").includes(relation.value.slice(1))
      : !relation.value || dataset.relation === relation.value;
  const hasClass = ({ dataset }) => !group.value || dataset.classes.split(" ").includes(group.value);

  const show = (most) => {
    const matches = pairs.filter((pair) => hasRelation(pair) && hasClass(pair));
    const shown = new Set(matches.slice(0, most));
    for (const pair of pairs) pair.hidden = !shown.has(pair);
    more.hidden = matches.length <= most;
    more.onclick = () => show(most + 4 * PAGE);
    gallery.querySelector("output").value = matches.length
      ? `Showing ${shown.size} of ${matches.length} examples`
      : "No example here matches both filters.";
  };
  gallery.addEventListener("change", () => show(PAGE));
  show(PAGE);
}
