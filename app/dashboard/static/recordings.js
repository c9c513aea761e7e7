// From the files or folders that were chosen or dropped to recordings: one file each, or a COMTRADE cfg with its dat.
"use strict";

const PAIR = /\.(cfg|dat)$/i;
const HDR_AND_INF = /\.(hdr|inf)$/i;

function chosenFiles(field) {
  return [...field.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

async function filesUnder(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise((done, fail) => entry.file(done, fail)) }];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (let some; (some = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const each of some) found.push(...(await filesUnder(each)));
  }
  return found;
}

async function droppedFiles(transfer) {
  const found = [...transfer.items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    return entry?.isDirectory ? filesUnder(entry) : [{ path: file.name, file }];
  });
  return (await Promise.all(found)).flat();
}

// Returns the recordings, each with its `name` and `files`, and the names of the other files.
// Files that were picked by hand, with no known suffix among them, are meant whatever they are called.
function groupRecordings(found, suffixes) {
  const isRecording = (name) => !/^(\.|~\$)/.test(name) && suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const takesAll = !found.some(({ path }) => path.includes("/") || isRecording(path));
  const recordings = new Map();
  const skipped = [];
  const paths = new Set(found.map(({ path }) => path.toLowerCase()));
  for (const { path, file } of [...found].sort((one, other) => one.path.localeCompare(other.path, "en", { numeric: true }))) {
    // These belong to their record, but say nothing about its samples.
    if (HDR_AND_INF.test(path) && paths.has(path.toLowerCase().replace(HDR_AND_INF, ".cfg"))) continue;
    if (!takesAll && !isRecording(file.name)) {
      skipped.push(path);
      continue;
    }
    const key = PAIR.test(path) ? path.toLowerCase().replace(PAIR, ".cfg") : path;
    if (!recordings.has(key)) recordings.set(key, { name: path, files: [] });
    recordings.get(key).files.push(file);
  }
  return { recordings: [...recordings.values()], skipped };
}
