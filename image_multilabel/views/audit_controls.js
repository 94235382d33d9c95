// What the buttons and the keys do.

const MOST_MATCHES = 50;
const [picker, zoom] = ["picker", "zoom"].map(id => document.getElementById(id));
const search = picker.querySelector("input"), matches = picker.querySelector(".matches");
let current, searchable;

function mark(own) {
  for (const node of document.querySelectorAll(".current")) node.classList.remove("current");
  current = own;
  for (const node of [own.node, own.card.node]) node.classList.add("current");
}

function goTo(own) {
  if (!own) return;
  mark(own);
  own.node.focus({preventScroll: true});
  own.card.node.scrollIntoView({block: "nearest"});
  own.node.scrollIntoView({block: "nearest"});
}

function change(card, edits) {
  if (current.card !== card) mark(card.views[0]);
  choose(card.id, edits);
  draw();
}

function accept(card) {
  if (!canAccept(card)) return false;
  change(card, [
    ...(card.kind === "doubts" ? [exclusion(card.images[0].cell, false)] : []),
    ...card.excludes.map(cell => exclusion(cell, true)),
    ...card.cells.flatMap(cell => labelEdits(...cell)),
  ]);
  return true;
}

// Declines the suggestion. Other edits, made here or on another card, stay.
function keep(card) {
  const restored = isGone(card) ? card.images.map(image => image.cell) : [];
  const reverted = ([image, label, value]) =>
    data.single ? labelEdits(image, image.labels.positive[0], true) : labelEdits(image, label, !value);
  change(card, [
    ...[...restored, ...(isAccepted(card) ? card.excludes : [])].map(cell => exclusion(cell, false)),
    ...(isAccepted(card) ? card.cells.flatMap(reverted) : []),
  ]);
  return true;
}

function exclude({card, image}) {
  change(card, [exclusion(image.cell, !isExcluded(image.cell))]);
  return isGone(card);
}

// An unknown label goes round: present, absent, unknown again.
function toggle(own, label) {
  const {card, image} = own;
  if (label === undefined || isExcluded(image.cell)) return;
  const value = chosen(image, label);
  if (data.single && value) return pick(own);
  const next = value === false && built(image, label) === null && !data.single ? null : !value;
  change(card, labelEdits(image, label, next));
}

function pick(own) {
  if (!own.image.labels || isExcluded(own.image.cell)) return false;
  mark(own);
  picker.querySelector("img").src = own.picture.src;
  search.value = "";
  listMatches();
  picker.showModal();
  return false;
}

function listMatches() {
  searchable ??= classes.map(([shown]) => shown.toLowerCase());
  const wanted = search.value.trim().toLowerCase(), [same, begin, hold] = [[], [], []];
  searchable.forEach((name, label) => {
    if (name.includes(wanted)) (name === wanted ? same : name.startsWith(wanted) ? begin : hold).push(label);
  });
  const found = same.concat(begin, hold), own = current;
  matches.replaceChildren(...found.slice(0, MOST_MATCHES).map(label => chip(own.image, label, () => {
    picker.close();
    if (!(data.single && chosen(own.image, label))) toggle(own, label);
  })));
  document.getElementById("match-count").textContent = !found.length ? "No class has that name."
    : `${matches.children.length} of ${found.length.toLocaleString("en")}. Enter chooses the first, and Esc closes.`;
}

function enlarge(own) {
  zoom.firstChild.src = own.picture.src;
  zoom.showModal();
}

function undo() {
  if (!steps.length) return;
  const id = takeBack();
  draw();
  if (current?.card.id !== id) goTo(cards.find(card => card.id === id)?.views[0]);
}

async function save() {
  const href = URL.createObjectURL(await correctionsFile());
  make("a", {href, download: data.download}).click();
  document.getElementById("saved").hidden = false;
}

function goOn() {
  const open = cards.slice(cards.indexOf(current.card) + 1).find(card => !isSettled(card));
  open ? goTo(open.views[0]) : document.getElementById("next").scrollIntoView({block: "nearest"});
}

const KEYS = {
  a: () => accept(current.card) && goOn(),
  k: () => keep(current.card) && goOn(),
  x: () => exclude(current) && goOn(),
  c: () => pick(current),
  e: () => enlarge(current),
  arrowleft: () => goTo(views[views.indexOf(current) - 1] ?? current),
  arrowright: () => goTo(views[views.indexOf(current) + 1] ?? current),
};
for (let n = 1; n <= NUMBERED; n++) KEYS[n] = () => toggle(current, current.labels?.[n - 1]);

function isInSight({node}) {
  const {top, bottom} = node.getBoundingClientRect();
  return top < innerHeight && bottom > document.getElementById("bar").getBoundingClientRect().bottom;
}

addEventListener("keydown", event => {
  const key = event.key.toLowerCase();
  if (zoom.open && key === "e") return zoom.close();
  if (picker.open || zoom.open || event.altKey || (event.shiftKey && (event.ctrlKey || event.metaKey))) return;
  const own = {z: undo, s: save}[key];
  if (!own && (event.ctrlKey || event.metaKey || !current || !KEYS[key])) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return;
  if (own) return own();
  // Nothing is decided about an image that cannot be seen.
  isInSight(current) ? KEYS[key]() : goTo(views.find(isInSight) ?? current);
});
search.oninput = listMatches;
search.onkeydown = event => {
  if (event.key === "Escape") picker.close();
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  matches.firstChild?.click();
};
picker.onclick = ({target, clientX, clientY}) => {
  const {left, right, top, bottom} = picker.getBoundingClientRect();
  if (target === picker && (clientX < left || clientX > right || clientY < top || clientY > bottom)) picker.close();
};
zoom.onclick = () => zoom.close();
document.getElementById("undo").onclick = undo;
document.getElementById("save").onclick = save;
addEventListener("storage", () => { load(); draw(); });  // The same version, in another tab.

load();
draw();
if (cards.length) {
  const first = (cards.find(card => !isSettled(card)) ?? cards[0]).views[0];
  steps.length ? goTo(first) : mark(first);
}
