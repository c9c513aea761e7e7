// Draws each element with data-chart. Lines differ by dash as well as by colour.
"use strict";

const STYLES = {
  points: { stroke: "#15263c", width: 1.5, points: { show: true, size: 5, fill: "#15263c" } },
  dashed: { stroke: "#1660a8", width: 2, dash: [7, 5] },
  edge: { stroke: "#7fa9d1", width: 1 },
  limit: { stroke: "#a81c1c", width: 2, dash: [2, 4] },
  phase0: { stroke: "#15263c", width: 1.5 },
  phase1: { stroke: "#b45309", width: 1.5, dash: [8, 3] },
  phase2: { stroke: "#1660a8", width: 1.5, dash: [2, 3] },
};

const MARKERS = { dashed: "dashed", phase1: "dashed", limit: "dotted", phase2: "dotted" };

const WHOLE = { incrs: [...Array(10).keys()].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power)) };

const short = (_plot, value) => (value == null ? "–" : String(Number(value.toPrecision(5))));

// Behind the lines: the periods that decided a diagnosis, and its onset.
function drawMarks(plot, { shade, onset }) {
  const fill = (colour, from, to) => {
    plot.ctx.fillStyle = colour;
    plot.ctx.fillRect(from, plot.bbox.top, to - from, plot.bbox.height);
  };
  const at = (value) => Math.min(Math.max(plot.valToPos(value, "x", true), plot.bbox.left), plot.bbox.left + plot.bbox.width);
  plot.ctx.save();
  if (shade) fill("#fdeea888", at(shade[0]), at(shade[1]));
  if (onset != null) fill("#a81c1c", at(onset) - devicePixelRatio, at(onset) + devicePixelRatio);
  plot.ctx.restore();
}

for (const element of document.querySelectorAll("[data-chart]")) {
  const chart = JSON.parse(element.dataset.chart);
  const edges = chart.series.flatMap((line, index) => (line.style === "edge" ? [index + 1] : []));
  const size = () => ({ width: element.clientWidth, height: element.clientWidth > 700 ? 300 : 220 });
  const decades = (_plot, ticks) => ticks.map((tick) => (tick == null ? "" : tick.toExponential(0)));
  const plot = new uPlot({
    ...size(),
    scales: { x: { time: Boolean(chart.time), distr: chart.logX ? 3 : 1 } },
    axes: [
      { label: chart.xLabel, size: 32, ...(chart.logX && { values: decades }), ...(chart.time && { values: "{YYYY}-{MM}-{DD}", space: 90 }), ...(chart.wholeX && WHOLE) },
      { label: chart.yLabel, size: 60, ...(chart.wholeY ? WHOLE : { values: (plot, ticks) => ticks.map((tick) => short(plot, tick)) }) },
    ],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), ZONE),
    legend: { markers: { dash: (_plot, index) => MARKERS[chart.series[index - 1].style] ?? "solid" } },
    hooks: { drawAxes: [(plot) => drawMarks(plot, chart)] },
    bands: edges.length ? [{ series: edges, fill: "#1660a822" }] : [],
    series: [
      { label: chart.xLabel, value: chart.time ? "{YYYY}-{MM}-{DD}" : short },
      ...chart.series.map((line) => ({ label: line.label, value: short, spanGaps: true, points: { show: false }, ...STYLES[line.style] })),
    ],
  }, [chart.x, ...chart.series.map((line) => line.values)], element);
  new ResizeObserver(() => plot.setSize(size())).observe(element);
}
