import { html, useEffect, useRef } from "./vendor/preact-htm.js";

const HEIGHT = 220;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;
const powersOfTen = (_, ticks) => ticks.map((tick) => (Number.isInteger(Math.log10(tick)) ? tick : null));

/** Lines over `x`. `series` maps each label to its values. */
export function Chart({ x, series, xLabel, logX, logY, stepped }) {
  const box = useRef();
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
      values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : short(tick))),
    };
    const lines = Object.keys(series).map((label, index) => ({
      label,
      stroke: colour(index ? "cool" : "accent"),
      width: 2,
      points: { show: x.length < 30, size: 5, fill: colour(index ? "cool" : "accent") },
      paths: stepped && uPlot.paths.stepped({ align: 1 }),
      value: (_, value) => (value == null ? "" : short(value)),
    }));
    const size = () => ({ width: box.current.clientWidth, height: HEIGHT });
    const options = {
      ...size(),
      scales: { x: { time: false, distr: logX ? 3 : 1, log: 2 }, y: { distr: logY ? 3 : 1 } },
      axes: [{ ...axis, size: 30 }, { ...axis, grid: { ...axis.grid, ...(logY && { filter: powersOfTen }) } }],
      series: [{ label: xLabel, value: (_, value) => value ?? "" }, ...lines],
      cursor: { drag: { x: false } },
    };
    const plot = new uPlot(options, [x, ...Object.values(series)], box.current);
    const resizing = new ResizeObserver(() => box.current && plot.setSize(size()));
    const redraw = () => plot.redraw();
    resizing.observe(box.current);
    addEventListener("theme", redraw);
    return () => {
      resizing.disconnect();
      removeEventListener("theme", redraw);
      plot.destroy();
    };
  }, [JSON.stringify([x, series])]);
  return html`<div class="chart" ref=${box} role="img" aria-label="${Object.keys(series).join(" and ")} against ${xLabel}" />`;
}
