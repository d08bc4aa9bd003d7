// What several pages are built from.
import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";

import type { JobSummary } from "./api";
import { inWords, share } from "./format";
import { Steady } from "./live";

export interface Column<Row> {
  title: string;
  /** "wide" takes the room that is left, and a line of its own in a stacked table. */
  kind?: "number" | "wide";
  /** It is left out while all its cells are "". */
  optional?: boolean;
  cell: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** Tells a row from the others, so that it keeps its elements as they come and go. */
  keyOf: (row: Row) => string | number;
  empty: ComponentChildren;
  /** On a narrow screen each row becomes a block. Otherwise the table scrolls sideways. */
  stacks?: boolean;
}

export function Table<Row>(props: TableProps<Row>): JSX.Element {
  if (props.rows.length === 0) return <p class="empty">{props.empty}</p>;
  const columns = props.columns.filter(({ optional, cell }) => !optional || props.rows.some((row) => cell(row) !== ""));
  return (
    <div class="scroll">
      <table class={props.stacks ? "stacks" : "figures"}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} class={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <Steady key={title}>
                  <td class={kind} data-title={title}>
                    {cell(row) === "" ? null : cell(row)}
                  </td>
                </Steady>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Card(props: {
  title: string;
  kind?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class={`card ${props.kind ?? ""}`}>
      <header>
        <h2>{props.title}</h2>
        <span class="aside muted">{props.aside}</span>
      </header>
      {props.children}
    </section>
  );
}

export function Meter(props: { value: number; tone?: string; label?: string }): JSX.Element {
  return (
    <span class="meter">
      <span class="track">
        <span class={`fill ${props.tone ?? ""}`} style={{ width: share(Math.min(props.value, 1)) }} />
      </span>
      <span class="amount">{props.label ?? share(props.value)}</span>
    </span>
  );
}

/** Names often differ only at their ends, so none is ever cut. This lets one wrap between its words. */
export function Wrapped({ name }: { name: string }): JSX.Element {
  return <>{name.split(/(?<=[_(])/).map((part, index) => (index === 0 ? part : [<wbr />, part]))}</>;
}

const stateTones: Record<string, string> = { RUNNING: "good", FAILED: "bad", RESTARTING: "warn", CREATED: "warn" };

export function State({ job }: { job: JobSummary }): JSX.Element {
  if (job.waiting) return <span class="badge warn">waiting</span>;
  return <span class={`badge ${stateTones[job.state] ?? ""}`}>{inWords(job.state)}</span>;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Weir`;
  }, [title]);
}
