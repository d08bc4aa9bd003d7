// Some of a job's measures over the last minutes.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";

import type { Point } from "./api";
import { clock } from "./format";
import { Card } from "./parts";

interface Props {
  title: string;
  points: Point[];
  series: { label: string; key: keyof Point }[];
  format: (value: number) => string;
  /** Steps of the vertical axis, if not decimal ones. */
  steps?: number[];
  empty?: string;
}

const height = 170;

const colour = (name: string) => (): string => getComputedStyle(document.body).getPropertyValue(name);

function optionsOf({ series, format, steps }: Props, width: number): UPlot.Options {
  const axis: UPlot.Axis = { stroke: colour("--muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  return {
    width,
    height,
    ms: 1,
    cursor: { drag: { x: false, y: false }, y: false },
    scales: { y: { range: (_, low, high) => [Math.min(low, 0), Math.max(high * 1.1, 1)] } },
    axes: [
      { ...axis, size: 28, space: 90, grid: { show: false }, values: (_, times) => times.map(clock) },
      { ...axis, size: 62, incrs: steps, grid: { stroke: colour("--line"), width: 1 }, values: (_, all) => all.map(format) },
    ],
    series: [
      { label: "At", value: (plot, time: number | null) => clock(time ?? plot.data[0].at(-1) ?? Date.now()) },
      ...series.map(
        ({ label }, index): UPlot.Series => ({
          label,
          width: 2,
          stroke: colour(`--series-${index + 1}`),
          points: { show: false },
          value: (plot, value: number | null) => format(value ?? plot.data[index + 1]?.at(-1) ?? 0),
        }),
      ),
    ],
  };
}

function Plot(props: Props): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot | null>(null);
  useEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const made = new UPlot(optionsOf(props, element.clientWidth), [[], ...props.series.map(() => [])], element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    resizing.observe(element);
    plot.current = made;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => {
    const times = props.points.map((point) => point.at_ms);
    plot.current?.setData([times, ...props.series.map(({ key }) => props.points.map((point) => point[key]))]);
  }, [props.points]);
  return <div class="chart" ref={holder} />;
}

export function Chart(props: Props): JSX.Element {
  const measured = props.points.filter((point) => props.series.some(({ key }) => point[key] !== null));
  const reason = props.points.length < 2 ? "There are no measurements yet." : props.empty;
  return <Card title={props.title}>{measured.length >= 2 ? <Plot {...props} /> : <p class="empty">{reason}</p>}</Card>;
}
