import { html, useEffect, useRef } from "./vendor/preact-htm.js";

const HEIGHT = 220;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;
const powersOfTen = (_, ticks) => ticks.map((tick) => (Number.isInteger(Math.log10(tick)) ? tick : null));

const COLOURS = ["accent", "cool", "good", "warn", "muted"];
const day = (seconds) => new Date(1000 * seconds).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** Lines over `x`. `series` maps each label to its values, and `ranges` to its lows and its highs.
 * With `days`, x is in seconds since 1970. `onPick` gets the index of a point that is clicked. */
export function Chart({ x, series, ranges = {}, xLabel, logX, logY, stepped, days, format = short, onPick }) {
  const box = useRef(), picked = useRef();
  picked.current = onPick;
  useEffect(() => {
    // Read at each draw, through a real property, so that colours follow the theme.
    const colour = (name) => () => {
      box.current.style.color = `var(--${name})`;
      const value = getComputedStyle(box.current).color;
      box.current.style.color = "";
      return value;
    };
    const axis = {
      stroke: colour("muted"),
      grid: { stroke: colour("line"), width: 1 },
      ticks: { show: false },
      font: "12px Inter, system-ui, sans-serif",
      values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : format(tick))),
    };
    const xText = (value) => (value == null ? "" : (days ? day : short)(value));
    const tint = (index) => colour(COLOURS[index % COLOURS.length]);
    const lines = Object.keys(series).map((label, index) => ({
      label,
      stroke: tint(index),
      width: 2,
      points: { show: x.length < 30, size: 5, fill: tint(index) },
      paths: stepped && uPlot.paths.stepped({ align: 1 }),
      value: (_, value) => (value == null ? "" : format(value)),
    }));
    const edges = Object.values(ranges).flat();
    const bands = Object.keys(ranges).map((_, index) => ({
      series: [lines.length + 2 * index + 2, lines.length + 2 * index + 1],
      fill: () => tint(index)().replace(")", ", 0.15)"),
    }));
    const size = () => ({ width: box.current.clientWidth, height: HEIGHT });
    const options = {
      ...size(),
      scales: { x: { time: false, distr: logX ? 3 : 1, log: 2 }, y: { distr: logY ? 3 : 1 } },
      bands,
      axes: [{ ...axis, size: 30, values: (_, ticks) => ticks.map(xText), ...(days && { incrs: [1, 2, 7, 14, 30].map((n) => n * 86_400) }) }, { ...axis, grid: { ...axis.grid, ...(logY && { filter: powersOfTen }) } }],
      series: [{ label: xLabel, value: (_, value) => xText(value) }, ...lines, ...edges.map(() => ({ class: "edge", width: 0, points: { show: false } }))],
      cursor: { drag: { x: false } },
    };
    const plot = new uPlot(options, [x, ...Object.values(series), ...edges], box.current);
    plot.over.addEventListener("click", () => plot.cursor.idx != null && picked.current?.(plot.cursor.idx));
    const resizing = new ResizeObserver(() => box.current && plot.setSize(size()));
    const redraw = () => plot.redraw();
    resizing.observe(box.current);
    addEventListener("theme", redraw);
    return () => {
      resizing.disconnect();
      removeEventListener("theme", redraw);
      plot.destroy();
    };
  }, [JSON.stringify([x, series, ranges])]);
  return html`<div class="chart" ref=${box} role="img" aria-label="${Object.keys(series).join(" and ")} against ${xLabel}" />`;
}
