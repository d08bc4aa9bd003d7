// A job's operators and edges, coloured by what their time goes to.
import { graphlib, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import type { Job, Operator } from "./api";
import { brief, share } from "./format";

interface Place {
  x: number;
  y: number;
}

const box = { width: 190, height: 76 };

function arrange(operators: Operator[]): { places: Place[]; width: number; height: number } {
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", ranksep: 64, nodesep: 20, marginx: 4, marginy: 4 });
  operators.forEach((operator, index) => {
    graph.setNode(String(index), { ...box });
    for (const { from } of operator.inputs) graph.setEdge(String(from), String(index), {});
  });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return { places: operators.map((_, index) => graph.node(String(index)) as Place), width, height };
}

function Edge(props: { from: Place; to: Place; partitioning: string; rate: number | null }): JSX.Element {
  const [x1, y1, x2, y2] = [props.from.x + box.width / 2, props.from.y, props.to.x - box.width / 2, props.to.y];
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  return (
    <g class="edge">
      <path d={`M${x1} ${y1}C${x} ${y1} ${x} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`} />
      {props.rate !== null && (
        <text x={x} y={y - 7}>
          {brief(props.rate)}/s
        </text>
      )}
      {props.partitioning !== "forward" && (
        <text x={x} y={y + 16}>
          {props.partitioning}
        </text>
      )}
    </g>
  );
}

function condition(operator: Operator, job: Job): { tone: string; text: string } {
  if (job.ended) return { tone: "", text: `${brief(operator.rows_in)} rows` };
  const isBottleneck = job.findings.some((found) => found.kind === "BOTTLENECK" && found.operator_uid === operator.uid);
  if (!isBottleneck && operator.backpressured >= 0.1)
    return { tone: "warn", text: `backpressured ${share(operator.backpressured)}` };
  return { tone: isBottleneck ? "bad" : "good", text: `busy ${share(operator.own_busy)}` };
}

export function Graph(props: { job: Job; chosen?: string; choose: (uid: string) => void }): JSX.Element {
  const { operators, ended } = props.job;
  const shape = JSON.stringify(operators.map((operator) => operator.inputs));
  const { places, width, height } = useMemo(() => arrange(operators), [shape]);
  const at = (index: number): Place => places[index] ?? { x: 0, y: 0 };
  const edges = operators.flatMap((operator, index) =>
    operator.inputs.map(({ from, partitioning }) => {
      const rate = ended ? null : (operators[from]?.rows_out_per_second ?? 0);
      return <Edge from={at(from)} to={at(index)} partitioning={partitioning} rate={rate} />;
    }),
  );
  const nodes = operators.map((operator, index) => {
    const [, kind = operator.name, subject = ""] = /^([^(]*)\((.*)\)$/s.exec(operator.name) ?? [];
    const { tone, text } = condition(operator, props.job);
    return (
      <foreignObject x={at(index).x - box.width / 2} y={at(index).y - box.height / 2} {...box}>
        <button
          class={`node ${tone}`}
          title={operator.name}
          aria-pressed={operator.uid === props.chosen}
          onClick={() => props.choose(operator.uid)}
        >
          <strong>
            {kind} <span class="muted">×{operator.parallelism}</span>
          </strong>
          <span class="muted">{subject || "\u00a0"}</span>
          <span class="condition">{text}</span>
        </button>
      </foreignObject>
    );
  });
  // It shrinks a little to fit, and then scrolls.
  return (
    <div class="scroll">
      <svg class="graph" viewBox={`0 0 ${width} ${height}`} style={{ maxWidth: `${width}px`, minWidth: `${width * 0.7}px` }}>
        {edges}
        {nodes}
      </svg>
    </div>
  );
}
