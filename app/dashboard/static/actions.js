// A form with data-api is sent to the REST API. Answers are only ever shown as text.
"use strict";

const CHANNELS = ["u_ab", "u_bc", "u_ca", "u_a", "u_b", "u_c", "i_a", "i_b", "i_c"];

function say(form, text, isError) {
  const message = form.querySelector("output") ?? form.appendChild(document.createElement("output"));
  message.className = isError ? "error" : "notice";
  message.textContent = text;
}

async function call(method, url, body) {
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content };
  const response = await fetch(url, { method, headers, body });
  const answer = response.status === 204 ? {} : await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function filledFields(form) {
  const changed = (field) => field.type === "hidden" || field.value !== field.defaultValue;
  const wanted = "changes" in form.dataset ? changed : (field) => field.value;
  return [...form.elements].filter((field) => field.name && wanted(field)).flatMap((field) => {
    if (!field.value) return [[field.name, null]];
    if (field.type === "file") return [...field.files].map((file) => [field.name, file]);
    if (field.type === "datetime-local") return [[field.name, `${field.value}Z`]];
    if ("list" in field.dataset) return field.value.split(",").map((part) => [field.name, part.trim()]);
    return [[field.name, "number" in field.dataset ? Number(field.value) : field.value]];
  });
}

function asFormData(fields) {
  const data = new FormData();
  for (const [name, value] of fields) data.append(name, value);
  return data;
}

async function submit(form) {
  const options = form.dataset;
  const fields = filledFields(form);
  if (options.ask) {
    const reply = prompt(options.confirm);
    if (reply === null) return;
    if (reply) fields.push([options.ask, reply]);
  } else if (options.confirm && !confirm(options.confirm)) {
    return;
  }
  const button = form.querySelector("button");
  const started = Date.now();
  const ticker = setInterval(() => say(form, `Working, ${Math.round((Date.now() - started) / 1000)} s so far`), 1000);
  button.disabled = true;
  try {
    const body = "upload" in options ? asFormData(fields) : JSON.stringify(Object.fromEntries(fields));
    const answer = await call(options.method ?? "POST", options.api, options.method === "DELETE" ? undefined : body);
    if ("report" in options) {
      say(form, Object.entries(answer).filter(([, value]) => String(value)).map(([name, count]) => `${name.replaceAll("_", " ")}: ${count}`).join("\n"));
    } else {
      location.assign(options.then ? options.then + answer.id : location.pathname + (options.method === "DELETE" ? "" : location.search));
    }
  } catch (error) {
    say(form, error.message, true);
  } finally {
    clearInterval(ticker);
    button.disabled = false;
  }
}

async function listChannels(form) {
  const mapping = form.querySelector("[data-mapping]");
  mapping.replaceChildren(mapping.querySelector("legend"));
  mapping.hidden = true;
  try {
    const fields = filledFields(form).filter(([name]) => name === "file" || name === "sample_rate_hz");
    const recording = await call("POST", `${form.dataset.api}/channels`, asFormData(fields));
    for (const name of recording.channels) {
      const select = Object.assign(document.createElement("select"), { name: "channel" });
      select.add(new Option("not used", ""));
      for (const sign of ["", "-"]) {
        for (const channel of CHANNELS) {
          const chosen = recording.mapping[channel] === sign + name;
          select.add(new Option(sign ? `${channel}, inverted` : channel, `${channel}=${sign}${name}`, chosen, chosen));
        }
      }
      mapping.appendChild(document.createElement("label")).append(name, select);
    }
    mapping.hidden = false;
    const start = recording.started_at ? `, from ${recording.started_at.replace("T", " ")}` : "";
    say(form, [`${recording.samples} samples at ${recording.sample_rate_hz} S/s${start}`, ...(recording.notes ?? [])].join("\n"));
  } catch (error) {
    say(form, error.message, true);
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.api) return;
  event.preventDefault();
  submit(event.target);
});

document.addEventListener("change", ({ target }) => {
  if ("listsChannels" in target.dataset || target.name === "sample_rate_hz") listChannels(target.form);
});
