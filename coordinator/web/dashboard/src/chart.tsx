// Some of a job's measures over the last minutes.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";

import type { Job, Point } from "./api";
import { brief, clock, duration, size, tick } from "./format";
import { Card } from "./parts";

interface Series {
  label: string;
  key: Exclude<keyof Point, "has_event_time">;
  /** The name of a colour in the style sheet. */
  colour: string;
}

interface Props {
  points: Point[];
  series: Series[];
  format: (value: number) => string;
  /** Steps of the vertical axis, if not decimal ones. */
  steps?: number[];
}

const height = 170;
/** Points that are further apart are not joined, as the job or the coordinator was down between them. */
const longestStepMs = 7000;
const byteSteps = Array.from({ length: 50 }, (_, power) => 2 ** power);
const timeSteps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1000, 60_000].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((times) => times * unit)),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3_600_000),
  ...Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((days) => days * 10 ** power * 86_400_000)).flat(),
];

const colourOf = (name: string) => (): string => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function optionsOf({ series, format, steps }: Props, width: number): UPlot.Options {
  const axis: UPlot.Axis = { stroke: colourOf("muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  // Without a cursor, the legend is of the latest point.
  const legendOf =
    (text: (value: number) => string): UPlot.Series.Value =>
    (plot, _, column, row) => {
      const value = plot.data[column]?.at(row ?? -1);
      return typeof value === "number" ? text(value) : "–";
    };
  const ticks = timeSteps.filter((step) => step >= 1000);
  return {
    width,
    height,
    cursor: { drag: { x: false, y: false }, y: false },
    legend: { markers: { stroke: (_, column) => `var(--${series[column - 1]?.colour})` } },
    scales: { x: { time: false }, y: { range: (_, low, high) => [Math.min(low, 0), Math.max(high * 1.1, 1)] } },
    axes: [
      { ...axis, size: 28, space: 80, incrs: ticks, grid: { show: false }, values: (_, times) => times.map(tick) },
      {
        ...axis,
        size: 62,
        incrs: steps,
        grid: { stroke: colourOf("line"), width: 1 },
        values: (_, all) => all.map(format),
      },
    ],
    series: [
      { label: "At", value: legendOf(clock) },
      ...series.map(({ label, colour }) => ({
        label,
        width: 2,
        stroke: colourOf(colour),
        points: { show: false },
        value: legendOf(format),
      })),
    ],
  };
}

function dataOf({ points, series }: Props): UPlot.AlignedData {
  const rows = points.flatMap((point, index): { at: number; point?: Point }[] => {
    const row = { at: point.at_ms, point };
    const follows = point.at_ms - (points[index - 1] ?? point).at_ms <= longestStepMs;
    return follows ? [row] : [{ at: point.at_ms - 1 }, row];
  });
  return [rows.map(({ at }) => at), ...series.map(({ key }) => rows.map(({ point }) => point?.[key] ?? null))];
}

function Plot(props: Props): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot | null>(null);
  useEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const made = new UPlot(optionsOf(props, element.clientWidth), dataOf(props), element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    resizing.observe(element);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    const repaint = (): void => made.redraw(false);
    scheme.addEventListener("change", repaint);
    plot.current = made;
    return () => {
      scheme.removeEventListener("change", repaint);
      resizing.disconnect();
      made.destroy();
    };
  }, [props.series.length]);
  useEffect(() => plot.current?.setData(dataOf(props)), [props.points]);
  return <div class="chart" ref={holder} />;
}

const hasValue =
  (series: Series[]) =>
  (point: Point): boolean =>
    series.some(({ key }) => point[key] !== null);

function Chart(props: Props & { title: string; kind?: string; aside?: JSX.Element; empty?: string }): JSX.Element {
  const drawn = props.points.filter(hasValue(props.series)).length >= 2;
  return (
    <Card title={props.title} kind={props.kind} aside={props.aside}>
      {drawn ? <Plot {...props} /> : <p class="empty">{props.empty ?? "There are no measurements yet."}</p>}
    </Card>
  );
}

function LagChart({ job, points }: { job: Job; points: Point[] }): JSX.Element {
  const lag: Series = { label: "Highest", key: "watermark_lag_ms", colour: "series-1" };
  const stall: Series = { label: "Stalled for", key: "stalled_for_ms", colour: "bad" };
  const series = points.some(hasValue([stall])) ? [lag, stall] : [lag];
  const stalled = !job.ended && job.findings.some(({ kind }) => kind === "WATERMARK_STALLED");
  // The chart ends with the job, but the results of one that has failed go on growing late.
  const lags = job.state === "FAILED" ? job.operators.flatMap(({ watermark_lag_ms }) => watermark_lag_ms ?? []) : [];
  const alarm = stalled ? "stalled" : lags.length > 0 && `${duration(Math.max(...lags))} by now`;
  const latest = points.at(-1);
  const emptiness = (): string | undefined => {
    if (stalled) return "Event time stands still.";
    if (!latest || hasValue(series)(latest)) return undefined;
    return latest.has_event_time
      ? "Event time has not begun, or all input is idle."
      : "The job does not use event time.";
  };
  return (
    <Chart
      title="Watermark lag"
      kind="lag"
      aside={alarm ? <span class="badge bad">{alarm}</span> : undefined}
      points={points}
      format={duration}
      steps={timeSteps}
      series={series}
      empty={emptiness()}
    />
  );
}

export function Charts({ job, points }: { job: Job; points: Point[] }): JSX.Element | null {
  if (job.ended && points.length < 2) return null;
  return (
    <div class="charts">
      <Chart
        title="Rows a second"
        points={points}
        format={brief}
        series={[
          { label: "Read", key: "rows_read_per_second", colour: "series-1" },
          { label: "Written", key: "rows_written_per_second", colour: "series-2" },
        ]}
      />
      <LagChart job={job} points={points} />
      <Chart
        title="State size"
        points={points}
        format={size}
        steps={byteSteps}
        series={[
          { label: "Memory", key: "state_memory_bytes", colour: "series-1" },
          { label: "Disk", key: "state_disk_bytes", colour: "series-2" },
        ]}
      />
    </div>
  );
}
