// Sends a cabinet's rows as one batch. A refused row keeps its values, and sending again stores nothing twice.
"use strict";

const inspection = document.querySelector("[data-inspection]");

function measuredIn(row) {
  const filled = [...row.querySelectorAll("[data-field]")].filter((field) => field.value);
  return filled.map((field) => [field.dataset.field, field.type === "number" ? Number(field.value) : field.value === "true"]);
}

function showResult(row, result) {
  const cell = row.querySelector("[data-result]");
  cell.className = result.forecast ? "" : "error";
  cell.textContent = result.forecast ? `Saved: ${result.forecast.status}` : result.detail;
  if (["watch", "replace", "failed"].includes(result.forecast?.status)) cell.textContent += `, ${result.forecast.reasons[0]}`;
  if (result.forecast) for (const field of row.querySelectorAll("[data-field]")) field.disabled = true;
}

inspection.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { measured_at: time, temperature_c: degrees } = inspection.elements;
  const shared = { measured_at: `${time.value}Z`, ...(degrees.value && { temperature_c: Number(degrees.value) }) };
  const rows = [...inspection.querySelectorAll("[data-device]")].filter((row) => measuredIn(row).length && !row.querySelector(":disabled"));
  const items = rows.map((row) => ({ device_id: row.dataset.device, ...shared, ...Object.fromEntries(measuredIn(row)) }));
  try {
    const { results } = await call("POST", "/v1/measurements", JSON.stringify({ items }));
    results.forEach((result, place) => showResult(rows[place], result));
    const refused = results.filter((result) => !result.forecast).length;
    const rest = refused ? `, ${refused} refused: mend and save again.` : ". Correct a saved value on its device's page.";
    say(inspection, `${results.length - refused} saved${rest}`, refused > 0);
  } catch (error) {
    say(inspection, error.message, true);
  }
});
