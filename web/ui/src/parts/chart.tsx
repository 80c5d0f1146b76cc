import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import type { Sample } from "../history";
import { useSession } from "../session";
import type { Tone } from "./basics";

export interface Series {
  label: string;
  figure: keyof Sample;
  tone: Tone;
}

const HEIGHT = 132;
const LEAST_SECONDS = 60;

// A canvas takes no variables, so it gets the colours that the page has just now.
function colourOf(element: Element, tone: string, opacity = 1): string {
  const swatch = element.closest(".chart")!.querySelector(`.${tone}`)!;
  return `rgb(from ${getComputedStyle(swatch).color} r g b / ${opacity})`;
}

function optionsFor(
  element: HTMLElement,
  series: Series[],
  format: (value: number) => string,
  onCursor: (index?: number) => void,
): uPlot.Options {
  const axis: uPlot.Axis = {
    stroke: () => colourOf(element, "muted"),
    font: "11px system-ui",
    ticks: { show: false },
    grid: { stroke: () => colourOf(element, "muted", 0.15), width: 1 },
  };
  const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
      y: { range: (_, __, most) => [0, most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        space: 90,
        grid: { show: false },
        values: (_, times) => times.map((time) => clock.format(time * 1000)),
      },
      { ...axis, size: 58, space: 32, values: (_, values) => values.map(format) },
    ],
    series: [
      {},
      ...series.map(({ tone }) => ({
        stroke: () => colourOf(element, tone),
        fill: () => colourOf(element, tone, 0.1),
        width: 1.75,
        points: { show: false },
      })),
    ],
    hooks: { setCursor: [(plot) => onCursor(plot.cursor.idx ?? undefined)] },
  };
}

export function Chart(props: {
  title: string;
  series: Series[];
  format: (value: number) => string;
}): JSX.Element {
  const { history } = useSession();
  const area = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointedAt, point] = useState<number>();

  useEffect(() => {
    const element = area.current!;
    const made = new uPlot(optionsFor(element, props.series, props.format, point), [], element);
    plot.current = made;
    const resizes = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, []);

  useEffect(() => {
    const values = props.series.map(({ figure }) => history.map((sample) => sample[figure]));
    plot.current?.setData([history.map((sample) => sample.time), ...values]);
  }, [history]);

  const shown = history.at(pointedAt ?? -1);
  return (
    <section class="card chart">
      <header>
        <h2 class="muted">{props.title}</h2>
        <ul>
          {props.series.map(({ label, figure, tone }) => (
            <li key={label}>
              <span class={`dot ${tone}`} />
              <b>{shown?.[figure] == null ? "–" : props.format(shown[figure])}</b> {label}
            </li>
          ))}
        </ul>
      </header>
      <div ref={area} class="plot" role="img" aria-label={`${props.title} over time`} />
    </section>
  );
}
