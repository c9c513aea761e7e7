// What every page does: the reader's time zone, keeping the place after an action, printing and ticking.
"use strict";

const ZONE = document.documentElement.dataset.zone;

// From a date and time on the reader's clock, like 2026-07-14T03:12.
function instantOf(local) {
  const clock = new Intl.DateTimeFormat("sv", { timeZone: ZONE, dateStyle: "short", timeStyle: "medium" });
  const ahead = (time) => Date.parse(`${clock.format(time).replace(" ", "T")}Z`) - time;
  const asIfUtc = Date.parse(`${local}Z`);
  const time = asIfUtc - ahead(asIfUtc - ahead(asIfUtc));
  return Number.isNaN(time) ? `${local}Z` : new Date(time).toISOString();
}

function goTo(address) {
  if (new URL(address, location).pathname === location.pathname) sessionStorage.setItem("place", scrollY);
  location.assign(address);
}

const zones = document.querySelector("[data-zones]");
const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
for (const name of new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")])) if (name !== ZONE) zones.add(new Option(name));
zones.addEventListener("change", () => {
  document.cookie = `surgewatch_zone=${encodeURIComponent(zones.value)}; path=/; max-age=34560000; samesite=lax`;
  goTo(location.pathname + location.search);
});

if (matchMedia("(max-width: 700px)").matches) {
  for (const filters of document.querySelectorAll(".filters:not([data-in-use])")) filters.open = false;
  document.querySelector("header [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

addEventListener("load", () => {
  const place = sessionStorage.getItem("place");
  sessionStorage.removeItem("place");
  if (place) requestAnimationFrame(() => scrollTo(0, Number(place))); // once the charts have their height
});

document.addEventListener("click", ({ target }) => {
  if ("prints" in target.dataset) print();
  if (!target.dataset.ticksAll) return;
  for (const box of document.getElementsByName(target.dataset.ticksAll)) box.checked = target.checked && !box.disabled;
});
