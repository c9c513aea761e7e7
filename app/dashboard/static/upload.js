// Reads the chosen recordings, offers one mapping for each set of channel names, and has them diagnosed one by one.
"use strict";

const upload = document.getElementById("upload");
const uploadButton = upload.querySelector("button");
const results = upload.querySelector("table");
const progress = upload.querySelector("progress");
const mappings = new Map(); // by the channels that files have, the fieldset that maps them
let recordings = [];
let lastStep = Promise.resolve();

// What is pressed while files are being read waits for them.
function inTurn(step) {
  lastStep = lastStep.then(step).catch((error) => say(upload, error.message, true));
}

function fromTemplate(name) {
  return upload.querySelector(`template[data-${name}]`).content.firstElementChild.cloneNode(true);
}

function counted(count, what) {
  return `${count} ${what}${count === 1 ? "" : "s"}`;
}

function showRow(recording, state, result, remarks = [], confidence = null) {
  recording.state = recording.row.dataset.state = state;
  recording.row.querySelector("[data-result]").replaceChildren(result);
  recording.row.querySelector("[data-confidence]").textContent = confidence === null ? "" : `${Math.round(100 * confidence)} %`;
  recording.row.querySelector("[data-remarks]").textContent = remarks.join("; ");
}

async function eachWithProgress(some, doing, step) {
  const chosen = recordings;
  Object.assign(progress, { max: some.length, hidden: false });
  for (const [place, recording] of some.entries()) {
    if (chosen !== recordings) break; // other files were chosen meanwhile
    progress.value = place;
    say(upload, `${doing} ${place + 1} of ${some.length}`);
    try {
      await step(recording);
    } catch (error) {
      showRow(recording, "refused", "refused", [inWords(upload, error)]);
    }
  }
  progress.hidden = true;
}

function sayCounts() {
  const words = { diagnosed: "diagnosed", ready: "ready to upload", unmapped: "without a mapping", refused: "refused" };
  const counts = Object.keys(words).map((state) => [state, recordings.filter((each) => each.state === state).length]).filter(([, count]) => count);
  const told = counts.map(([state, count]) => `${count} ${words[state]}`).join(", ");
  say(upload, told ? `${counted(recordings.length, "recording")}: ${told}.` : "There is no recording among these files.", !told || counts.some(([state]) => state === "refused"));
}

async function send(recording, address, fields) {
  await requireUnchanged(recording.files);
  return call("POST", address, asFormData([...recording.files.map((file) => ["file", file]), ...fields]));
}

function mappingFor({ channels, mapping }) {
  const key = JSON.stringify([upload.dataset.uploadsTo, [...channels].sort(), mapping]);
  if (mappings.has(key)) return mappings.get(key);
  const fieldset = fromTemplate("mapping");
  const entered = JSON.parse(sessionStorage.getItem(key));
  const pairs = entered ?? Object.entries(mapping).map((pair) => pair.join("="));
  for (const name of channels) {
    const select = document.createElement("select");
    select.add(new Option("not used", ""));
    for (const sign of ["", "-"]) {
      for (const channel of upload.dataset.channels.split(" ")) {
        const pair = `${channel}=${sign}${name}`;
        select.add(new Option(sign ? `${channel}, inverted` : channel, pair, false, pairs.includes(pair)));
      }
    }
    fieldset.appendChild(document.createElement("label")).append(name, select);
  }
  fieldset.addEventListener("change", () => sessionStorage.setItem(key, JSON.stringify(pairsIn(fieldset))));
  mappings.set(key, upload.querySelector("[data-mappings]").appendChild(fieldset));
  return fieldset;
}

function pairsIn(fieldset) {
  return [...fieldset.elements].map((select) => select.value).filter(Boolean);
}

function nameMappings() {
  for (const fieldset of mappings.values()) {
    const [first, ...others] = recordings.filter((each) => each.mapping === fieldset);
    fieldset.hidden = !first;
    fieldset.querySelector("legend").textContent = `Channels of ${first?.name}${others.length ? ` and ${others.length} more` : ""}`;
  }
}

async function read(recording) {
  const given = upload.elements.sample_rate_hz.value;
  const list = async (rate) => ({ rate, ...(await send(recording, `${upload.dataset.uploadsTo}/channels`, rate ? [["sample_rate_hz", rate]] : [])) });
  recording.content = null;
  // The rate is for the files that lack one, and must not spoil the others of a folder.
  recording.content = await list(given).catch((error) => {
    if (!given || error.errors?.[0]?.field !== "sample_rate_hz") throw error;
    return list("").catch(() => Promise.reject(error));
  });
  recording.mapping = mappingFor(recording.content);
  nameMappings();
  showReadiness(recording);
}

function fieldsFor({ content, mapping }) {
  const shared = filledFields(upload).filter(([name]) => name !== "sample_rate_hz");
  return [...shared, ...(content.rate ? [["sample_rate_hz", content.rate]] : []), ...pairsIn(mapping).map((pair) => ["channel", pair])];
}

// A recording that was diagnosed is due again once anything that goes with it has changed.
function showReadiness(recording) {
  const { content, mapping, sent } = recording;
  if (sent?.fields === JSON.stringify(fieldsFor(recording))) return showAnswer(recording);
  if (!pairsIn(mapping).length) {
    return showRow(recording, "unmapped", "needs a mapping", ["No channel is in use. Say above which of its channels is which voltage or current."]);
  }
  const ownRate = upload.elements.sample_rate_hz.value && !content.rate ? " (its own rate, not the one given)" : "";
  const start = content.started_at ? `, from ${content.started_at.replace("T", " ")}` : "";
  showRow(recording, "ready", "ready", [`${content.samples} samples at ${content.sample_rate_hz} S/s${ownRate}${start}`, ...(content.notes ?? [])]);
}

function showAnswer(recording) {
  const { id, diagnosis } = recording.sent.answer;
  const choice = diagnosis.outcome === "ambiguous" ? `: ${diagnosis.candidates.map((each) => each.label).join(" or ")}` : "";
  const text = diagnosis.open_switches.length ? `${new Intl.ListFormat("en-GB").format(diagnosis.open_switches)} open` : diagnosis.outcome.replace("_", " ") + choice;
  const link = Object.assign(document.createElement("a"), { href: `?capture=${id}`, textContent: text });
  showRow(recording, "diagnosed", link, diagnosis.reasons.map(plainly), diagnosis.confidence);
}

async function diagnose(recording) {
  if (recording.content) showReadiness(recording);
  else await read(recording);
  if (recording.state !== "ready") return;
  const fields = fieldsFor(recording);
  recording.sent = { fields: JSON.stringify(fields), answer: await send(recording, upload.dataset.uploadsTo, fields) };
  showAnswer(recording);
}

// Loads the page anew around the form, which could not keep its files through a reload.
async function showPage(address) {
  const response = await fetch(address);
  const place = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(upload.id);
  if (!place) return location.assign(address);
  const parts = [...place.parentElement.children];
  for (const old of [...upload.parentElement.children]) if (old !== upload) old.remove();
  upload.before(...parts.slice(0, parts.indexOf(place)));
  upload.after(...parts.slice(parts.indexOf(place) + 1));
  history.replaceState(null, "", address);
  drawCharts();
}

async function openResult(link) {
  await showPage(link.href);
  const diagnosis = document.getElementById("diagnosis");
  diagnosis.focus({ preventScroll: true });
  scrollTo(0, 0); // so that as much shows of the status above it as fits
  diagnosis.scrollIntoView({ block: "nearest" });
}

async function readAll() {
  await eachWithProgress(recordings, "Reading", read);
  sayCounts();
}

async function diagnoseAll() {
  if (!recordings.length) return say(upload, "Choose files or a folder first.", true);
  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  await eachWithProgress(recordings, "Diagnosing", diagnose);
  removeEventListener("beforeunload", warn);
  sayCounts();
  const link = results.querySelector("a");
  if (link && recordings.length === 1) return openResult(link);
  if (link) await showPage(location.pathname);
  upload.querySelector("output").scrollIntoView();
}

function choose(found) {
  // A time that went with the last files does not hold for these.
  if (recordings.some((each) => each.sent)) upload.elements.captured_at.value = "";
  const grouped = groupRecordings(found, upload.dataset.suffixes.split(" "));
  recordings = grouped.recordings;
  results.hidden = !recordings.length;
  results.tBodies[0].replaceChildren();
  for (const recording of recordings) {
    recording.row = results.tBodies[0].appendChild(fromTemplate("row"));
    recording.row.cells[0].textContent = recording.name;
  }
  upload.querySelector("[data-skipped]").textContent = grouped.skipped.length ? `Skipped, since they are not recordings: ${grouped.skipped.join(", ")}` : "";
  nameMappings();
  inTurn(readAll);
}

upload.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    choose(chosenFiles(target));
    target.value = ""; // the table names them, and the same file can be chosen again
  } else if (recordings.length && target.name === "sample_rate_hz") {
    inTurn(readAll);
  } else if (recordings.length) {
    inTurn(() => {
      recordings.filter((each) => each.content).forEach(showReadiness);
      sayCounts();
    });
  }
});

upload.addEventListener("submit", (event) => {
  event.preventDefault();
  uploadButton.disabled = true;
  inTurn(() => diagnoseAll().finally(() => (uploadButton.disabled = false)));
});

results.addEventListener("click", (event) => {
  if (!event.target.href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  openResult(event.target).catch(() => location.assign(event.target.href));
});

// Anywhere on the page, since a browser would open a file that just misses the form.
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  upload.scrollIntoView();
  droppedFiles(event.dataTransfer).then(choose, () => say(upload, "What was dropped could not be read. Choose it instead.", true));
});
