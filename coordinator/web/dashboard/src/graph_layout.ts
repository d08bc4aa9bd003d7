// Where a graph's nodes, edges and labels go.
import { graphlib, layout } from "@dagrejs/dagre";

export interface Place {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** No two join the same pair of nodes. */
export interface Link {
  from: number;
  to: number;
  label: Size;
}

/** Places are centres. */
export interface Layout extends Size {
  nodes: Place[];
  edges: { path: string; label: Place }[];
}

interface Column {
  left: number;
  width: number;
  /** The most that an edge rises or falls on its way from the column before. */
  climb: number;
}

/** Where an edge meets a column: at a node, at its label, or in a lane that is kept free for it. */
interface Stop {
  column: Column;
  y: number;
}

const margin = 12;
const arrowLength = 6;
const arrowHead = `m-${arrowLength} -4l${arrowLength} 4l-${arrowLength} 4`;

/** Steep edges need room, or they merge into one line. */
const gapBefore = ({ climb }: Column): number => Math.min(10 + 4 * Math.sqrt(climb), 120);

/** A line straight from stop to stop would cut corners, so an edge is level within columns and bends between them. */
function pathThrough(stops: Stop[]): string {
  const parts = stops.map(({ column, y }, index) => {
    const before = stops[index - 1];
    if (!before) return `M${column.left + column.width} ${y}`;
    const isLast = index === stops.length - 1;
    const end = column.left - (isLast ? arrowLength : 0);
    const middle = (before.column.left + before.column.width + end) / 2;
    return `C${middle} ${before.y} ${middle} ${y} ${end} ${y}H${column.left + (isLast ? 0 : column.width)}`;
  });
  return parts.join("") + arrowHead;
}

/** From left to right. All nodes are equally wide. Dagre chooses each thing's column, and its place in that. */
export function arrange(sizes: Size[], links: Link[]): Layout {
  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 10, marginy: margin });
  sizes.forEach((size, index) => graph.setNode(String(index), { ...size }));
  for (const { from, to, label } of links) graph.setEdge(String(from), String(to), { ...label, labelpos: "c" });
  layout(graph);

  const columns = new Map<number, Column>();
  const stopAt = ({ x, y, width = 0 }: Place & Partial<Size>): Stop => {
    const column = columns.get(Math.round(x)) ?? { left: 0, width: 0, climb: 0 };
    column.width = Math.max(column.width, width);
    columns.set(Math.round(x), column);
    return { column, y };
  };
  const nodeStop = (index: number): Stop => stopAt(graph.node(String(index)) as Place & Size);
  const nodes = sizes.map((_, index) => nodeStop(index));
  const routes = links.map(({ from, to }) => {
    const edge = graph.edge(String(from), String(to)) as Place & Size & { points: Place[] };
    return { label: stopAt(edge), stops: [nodeStop(from), ...edge.points.slice(1, -1).map(stopAt), nodeStop(to)] };
  });

  // Dagre's own height leaves out the lanes.
  let { height = 0 } = graph.graph() as Partial<Size>;
  for (const { stops } of routes) {
    stops.forEach(({ column, y }, index) => {
      column.climb = Math.max(column.climb, Math.abs(y - (stops[index - 1]?.y ?? y)));
      height = Math.max(height, y + margin);
    });
  }
  let right = 0;
  for (const [, column] of [...columns].sort(([a], [b]) => a - b)) {
    column.left = right + gapBefore(column);
    right = column.left + column.width;
  }

  const centreOf = ({ column, y }: Stop): Place => ({ x: column.left + column.width / 2, y });
  const edges = routes.map(({ label, stops }) => ({ path: pathThrough(stops), label: centreOf(label) }));
  return { nodes: nodes.map(centreOf), edges, width: right + margin, height };
}
