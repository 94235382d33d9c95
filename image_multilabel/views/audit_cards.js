// The cards: what each suggests, whether it is settled, and how it is drawn.

const NUMBERED = 9;
const MOST_CHIPS = 40;

const counted = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const cards = [...document.querySelectorAll("section:has(.cards)")].flatMap(section =>
  data.cards[section.id].map(facts => {
    const card = {kind: section.id, set: [], exclude: [], unseen: [], ...facts};
    card.images = card.rows.map(row => data.images[row]);
    card.id = `${card.kind} ${card.rows[0]} ${card.kind === "doubts" ? card.classes : ""}`;
    card.excludes = [...card.exclude.map(row => data.images[row].cell), ...card.unseen];
    card.cells = card.images.filter(image => image.labels).flatMap(image =>
      card.set.filter(([label, value]) => built(image, label) === !value).map(cell => [image, ...cell]));
    card.node = section.querySelector(".cards").appendChild(make("article", {className: "card"}));
    card.node.style.setProperty("--images", card.images.length);
    card.views = card.images.map(image => view(card, image));
    card.foot = make("footer");
    card.node.append(make("div", {className: "images"}, ...card.views.map(one => one.node)), card.foot);
    return card;
  }));
const views = cards.flatMap(card => card.views);

// One image on one card.
function view(card, image) {
  const picture = make("img", {src: `data:image/jpeg;base64,${image.jpeg}`, alt: image.name, loading: "lazy"});
  const own = {card, image, picture, chips: make("div", {className: "chips"})};
  own.cross = make("button", {className: "exclude", onclick: () => exclude(own)});
  picture.onclick = () => enlarge(own);
  own.node = make("figure", {tabIndex: -1},
    make("header", {}, make("span", {className: "split"}, image.split), own.cross),
    make("div", {className: "picture"}, picture),
    make("figcaption", {title: image.name}, make("bdi", {}, image.name)),
    own.chips);
  own.node.addEventListener("focusin", () => mark(own));
  return own;
}

const isAccepted = card => card.excludes.length + card.cells.length > 0
  && card.excludes.every(isExcluded)
  && card.cells.every(([image, label, value]) => chosen(image, label) === value);
const isGone = card => card.images.every(image => isExcluded(image.cell));
const isSettled = card => seen.has(card.id) || isAccepted(card) || isGone(card);
// With a leak's other copies excluded, its suggestion would leave none.
const canAccept = card => card.excludes.length + card.cells.length > 0
  && !(card.stay?.length && card.stay.every(row => isExcluded(data.images[row].cell)));

function suggestion(card) {
  const named = ([label]) => make("b", {}, className(label));
  if (card.kind === "blank") return ["Exclude it"];
  if (card.kind === "leaks") {
    const splits = new Set(card.exclude.map(row => data.images[row].split));
    return [`Exclude ${counted(card.excludes.length, "copy", "copies")} in `, make("b", {}, [...splits].join(", "))];
  }
  if (card.kind === "doubts") {
    const verb = data.single ? "Change to " : card.set[0][1] ? "Add " : "Remove ";
    const sure = Math.min(99, Math.round(100 * (card.set[0][1] ? card.probability : 1 - card.probability)));
    const advice = make("span", {className: card.set[0][1] ? "add" : "remove"}, verb, named(card.set[0]));
    return [advice, " ", make("span", {className: "note"}, `${sure}% sure`)];
  }
  if (!card.cells.length) return ["Choose the right class"];
  const parts = [true, false].flatMap(value => {
    const own = card.set.filter(cell => cell[1] === value);
    if (!own.length || (data.single && !value)) return [];
    const names = own.slice(0, 4).flatMap(cell => [", ", named(cell)]).slice(1);
    return [". ", value ? "Give all " : "Remove ", ...names, own.length > 4 && ` and ${own.length - 4} more`];
  });
  return parts.slice(1);
}

function leftOut(card) {
  let text = `${counted(card.more, "more copy", "more copies")} left out of this page.`;
  text += ` The suggestion covers ${card.unseen.length ? card.unseen.length.toLocaleString("en") : "none"} of them.`;
  if (card.beyond) text += ` It leaves ${card.beyond.toLocaleString("en")} in the leak; --json lists them.`;
  return make("p", {className: "note left-out"}, text);
}

// With few classes all are shown, so that each has the same number on every card.
function shownClasses({card, image}, edited) {
  if (data.classCount <= NUMBERED && classes.length === data.classCount) return [...classes.keys()];
  const own = [...new Set([...card.classes, ...image.labels.positive])].slice(0, MOST_CHIPS);
  return [...new Set([...own.sort((a, b) => a - b), ...(edited.get(image.cell) ?? [])])];
}

function chip(image, label, onclick) {
  const value = chosen(image, label);
  const button = make("button", {className: "chip", onclick, title: className(label)},
    make("span", {}, className(label), value === null && "?"));
  button.setAttribute("aria-pressed", value ?? "mixed");
  button.classList.toggle("changed", value !== built(image, label));
  return button;
}

function drawView(own, edited) {
  const {card, image} = own, excluded = isExcluded(image.cell);
  own.node.classList.toggle("excluded", excluded);
  own.cross.textContent = excluded ? "Restore" : "Exclude";
  if (!image.labels) return own.chips.replaceChildren(make("span", {className: "note"}, "Unlabelled"));
  own.labels = shownClasses(own, edited);
  const chips = own.labels.map((label, place) => {
    const button = chip(image, label, () => toggle(own, label));
    button.classList.toggle("disputed", card.classes.includes(label));
    if (place < NUMBERED) button.dataset.key = place + 1;
    return button;
  });
  if (own.labels.length < data.classCount) {
    const hidden = image.labels.positive.filter(label => !own.labels.includes(label)).length;
    chips.push(make("button", {className: "chip find", onclick: () => pick(own)}, hidden ? `${hidden} more…` : "+ class"));
    chips.at(-1).dataset.key = "C";
  }
  for (const button of chips) button.disabled = excluded;
  own.chips.replaceChildren(...chips);
}

function drawCard(card, edited) {
  const buttons = () => [...card.node.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  for (const own of card.views) drawView(own, edited);
  const accepted = isAccepted(card);
  const button = (name, onclick, pressed, disabled) => {
    const made = make("button", {className: name.toLowerCase(), onclick, disabled}, name, " ", make("kbd", {}, name[0]));
    made.setAttribute("aria-pressed", pressed);
    return made;
  };
  card.foot.replaceChildren(
    ...(card.more ? [leftOut(card)] : []),
    make("p", {className: "suggestion"}, ...suggestion(card)),
    make("div", {className: "verdicts"},
      button("Accept", () => accept(card), accepted, !canAccept(card)),
      button("Keep", () => keep(card), seen.has(card.id) && !accepted && !isGone(card), false)));
  card.node.classList.toggle("settled", isSettled(card));
  buttons()[focused]?.focus({preventScroll: true});
}

// Draws the cards whose state differs from what they show.
function draw() {
  const edited = editedLabels();
  for (const card of cards) {
    const state = JSON.stringify([seen.has(card.id), isAccepted(card), card.images.map(image =>
      [isExcluded(image.cell), edited.get(image.cell)?.map(label => [label, actions.get(keyOf(image.cell, label))])])]);
    if (state !== card.drawn) drawCard(card, edited);
    card.drawn = state;
  }
  const settled = document.querySelectorAll(".settled").length;
  Object.assign(document.querySelector("progress"), {max: cards.length || 1, value: settled});
  document.getElementById("status").textContent =
    `${settled} of ${cards.length} settled, ${counted(newRows().length, "change")}`;
  document.getElementById("saved").hidden = true;
  document.getElementById("undo").disabled = !steps.length;
}
