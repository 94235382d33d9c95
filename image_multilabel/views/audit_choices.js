// What was chosen, where it is stored, and the corrections that it makes.

async function unpack(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const classes = Object.assign(await unpack(data.classes), data.laterClasses);
const className = label => classes[label][0];
const STORE = `image-multilabel audit ${data.fingerprint}`;
const STORED_STEPS = 200;

// An action by image and class, as the file spells them. An exclusion has the class "". So the
// choices hold on any page of this version, whichever findings it shows.
let actions = new Map();
let seen = new Set();
// Each step has its card's id, whether that was seen before, and the actions that it replaced.
let steps = [];

const keyOf = (cell, label) => JSON.stringify([cell, label === undefined ? "" : classes[label][1]]);

function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORE)) ?? {};
    [actions, seen, steps] = [new Map(stored.actions), new Set(stored.seen), stored.steps ?? []];
  } catch {
    document.getElementById("forgetful").hidden = false;
  }
}

function store() {
  const content = {actions: [...actions], seen: [...seen], steps: steps.slice(-STORED_STEPS)};
  try {
    localStorage.setItem(STORE, JSON.stringify(content));
    document.getElementById("forgetful").hidden = true;
  } catch {
    document.getElementById("forgetful").hidden = false;
  }
}

// True, false, or null for a label that is unknown.
function built(image, label) {
  const {positive, negative, unknown, rest_unknown} = image.labels;
  if (positive.includes(label)) return true;
  return (rest_unknown ? negative.includes(label) : !unknown.includes(label)) ? false : null;
}

function chosen(image, label) {
  const action = actions.get(keyOf(image.cell, label));
  return action ? action === "add" : built(image, label);
}

const isExcluded = cell => actions.has(keyOf(cell));

const labelOfCell = new Map();
classes.forEach(([, cell], label) => labelOfCell.set(cell, label));

// The classes that have an action, by image.
function editedLabels() {
  const found = new Map();
  for (const [cell, name] of [...actions.keys()].map(key => JSON.parse(key))) {
    if (!labelOfCell.has(name)) continue;
    if (!found.has(cell)) found.set(cell, []);
    found.get(cell).push(labelOfCell.get(name));
  }
  return found;
}

// An edit is a key and its new action, which is null where the version has it so already.
const exclusion = (cell, excluded) => [keyOf(cell), excluded ? "exclude" : null];

function labelEdits(image, label, value) {
  const edit = (own, wanted) =>
    [keyOf(image.cell, own), wanted === built(image, own) ? null : wanted ? "add" : "remove"];
  if (!data.single) return [edit(label, value)];
  if (!value) return [];  // The one class goes only when another comes.
  const added = editedLabels().get(image.cell) ?? [];
  return [
    ...added.map(own => edit(own, built(image, own))),
    ...image.labels.positive.map(own => edit(own, false)),
    edit(label, true),
  ];
}

function write(edits) {
  for (const [key, action] of edits) action ? actions.set(key, action) : actions.delete(key);
}

function choose(id, edits) {
  const changes = [...new Map(edits)].filter(([key, action]) => (actions.get(key) ?? null) !== action);
  if (!changes.length && seen.has(id)) return;
  steps.push([id, seen.has(id), changes.map(([key]) => [key, actions.get(key) ?? null])]);
  write(changes);
  seen.add(id);
  store();
}

// Gives the id of the card on which the step was made.
function takeBack() {
  const [id, wasSeen, before] = steps.pop();
  write(before);
  if (!wasSeen) seen.delete(id);
  store();
  return id;
}

function newRows() {
  return [...actions]
    .map(([key, action]) => [...JSON.parse(key), action])
    .filter(([cell, name]) => !name || !isExcluded(cell))
    .map(([cell, name, action]) => [cell, action, name]);
}

async function correctionsFile() {
  const rows = new Map();
  for (const row of [...(data.earlier ? await unpack(data.earlier) : []), ...newRows()]) {
    rows.set(JSON.stringify([row[0], row[2]]), row);
  }
  const quoted = cell => /[",;|\s]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
  const lines = [["filename", "action", "class"], ...rows.values()].map(row => row.map(quoted).join(","));
  // The mark tells spreadsheets, and a build with another `encoding`, that this is UTF-8.
  return new Blob(["\ufeff", lines.join("\n"), "\n"], {type: "text/csv"});
}
