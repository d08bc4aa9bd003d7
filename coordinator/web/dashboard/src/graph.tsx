// A job's operators and edges, coloured by what their time goes to.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import type { Job, Operator } from "./api";
import { brief, inWords, share } from "./format";
import { arrange, type Layout, type Link, type Place } from "./graph_layout";
import { Wrapped } from "./parts";
import { Viewport } from "./viewport";

interface Edge extends Link {
  /** How rows are spread. */
  notes: string[];
}

const lineHeight = 15;
const letterWidth = 6.5;
const longestRate = "99.9M/s";

/** One for all that an operator takes from another, as in a join of a table with itself. */
function edgesOf(operators: Operator[]): Edge[] {
  return operators.flatMap(({ inputs }, to) =>
    [...new Set(inputs.map(({ from }) => from))].map((from) => {
      const ways = inputs.filter((input) => input.from === from).map(({ partitioning }) => partitioning);
      const notes = [...new Set(ways)].filter((way) => way !== "forward");
      if (ways.length > 1) notes.push(`${ways.length} inputs`);
      const width = Math.max(...[longestRate, ...notes].map(({ length }) => length)) * letterWidth;
      // The line runs through the label's middle, with the rate above it and the notes below.
      return { from, to, notes, label: { width, height: 2 * (Math.max(notes.length, 1) * lineHeight + 3) } };
    }),
  );
}

function EdgeLine(props: { path: string; label: Place; notes: string[]; rate?: number; chosen: boolean }): JSX.Element {
  const { x, y } = props.label;
  return (
    <g class={`edge ${props.chosen ? "chosen" : props.rate === undefined ? "still" : ""}`}>
      <path d={props.path} />
      {props.rate !== undefined && (
        <text x={x} y={y - 6}>
          {brief(props.rate)}/s
        </text>
      )}
      {props.notes.map((note, index) => (
        <text x={x} y={y + (index + 1) * lineHeight}>
          {note}
        </text>
      ))}
    </g>
  );
}

const findingsOn = (operator: Operator, job: Job): string[] => [
  ...new Set(job.findings.filter((finding) => finding.operator_uid === operator.uid).map(({ kind }) => kind)),
];

function condition(operator: Operator, job: Job, live: boolean): { tone: string; text: string } {
  const busy = `busy ${share(operator.own_busy)}`;
  const [blame, ...more] = findingsOn(operator, job);
  if (blame) {
    const text = blame === "BOTTLENECK" && live ? `bottleneck, ${busy}` : inWords(blame);
    return { tone: "bad", text: more.length > 0 ? `${inWords(blame)} +${more.length}` : text };
  }
  const rows = operator.inputs.length > 0 ? operator.rows_in : operator.rows_out;
  if (!live) return { tone: "", text: `${brief(rows)} ${rows === 1 ? "row" : "rows"}` };
  if (operator.subtasks.length === 0) return { tone: "", text: "not started" };
  if (operator.backpressured >= 0.1) return { tone: "warn", text: `backpressured ${share(operator.backpressured)}` };
  if (operator.rows_in_per_second + operator.rows_out_per_second > 0) return { tone: "good", text: busy };
  return { tone: "", text: operator.own_busy >= 0.01 ? busy : "idle" };
}

export const legend = (
  <span class="legend">
    <span class="good">flowing</span>
    <span class="warn">backpressured</span>
    <span class="bad">blamed</span>
  </span>
);

interface Props {
  job: Job;
  /** The job is known to run at this moment. */
  live: boolean;
  chosen?: string;
  choose: (uid: string | undefined) => void;
}

export function Graph({ job, live, chosen, choose }: Props): JSX.Element {
  const { operators } = job;
  const shape = JSON.stringify(operators.map(({ name, parallelism, inputs }) => [name, parallelism, inputs]));
  const edges = useMemo(() => edgesOf(operators), [shape]);
  // A node is as high as its name needs, so the nodes are drawn and measured first.
  const holder = useRef<HTMLDivElement>(null);
  const [layout, setLayout] = useState<Layout>();
  useLayoutEffect(() => {
    const drawn = [...(holder.current?.querySelectorAll("button") ?? [])];
    setLayout(
      arrange(
        drawn.map((node) => ({ width: node.offsetWidth, height: node.offsetHeight })),
        edges,
      ),
    );
  }, [edges]);

  const lines = edges.map(({ from, to, notes }, index) => {
    const route = layout?.edges[index];
    const rate = live ? operators[from]?.rows_out_per_second : undefined;
    const meetsChosen = [from, to].some((end) => operators[end]?.uid === chosen);
    return route && <EdgeLine {...route} notes={notes} rate={rate} chosen={meetsChosen} />;
  });
  const nodes = operators.map((operator, index) => {
    const [, kind = operator.name, subject = ""] = /^([^(]*)\((.*)\)$/s.exec(operator.name) ?? [];
    const { tone, text } = condition(operator, job, live);
    const { x = 0, y = 0 } = layout?.nodes[index] ?? {};
    return (
      <button
        key={operator.uid}
        class={`node ${tone}`}
        style={{ left: `${x}px`, top: `${y}px` }}
        title={operator.name}
        aria-pressed={operator.uid === chosen}
        onClick={() => choose(operator.uid === chosen ? undefined : operator.uid)}
      >
        <strong>
          <span class="muted">{operator.number}</span> {kind} <span class="muted">×{operator.parallelism}</span>
        </strong>
        <span class="muted">
          <Wrapped name={subject} />
        </span>
        <span class="condition">{text}</span>
      </button>
    );
  });
  const blamed = operators.findIndex((operator) => findingsOn(operator, job).length > 0);
  return (
    <Viewport size={layout} start={layout?.nodes[Math.max(blamed, 0)]}>
      <svg class="graph" width={layout?.width} height={layout?.height}>
        {lines}
      </svg>
      <div ref={holder}>{nodes}</div>
    </Viewport>
  );
}
