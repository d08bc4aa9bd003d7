// What several pages are built from.
import type { ComponentChildren, JSX } from "preact";

import type { JobSummary, Polled } from "./api";
import { share } from "./format";

export interface Column<Row> {
  title: string;
  numeric?: boolean;
  cell: (row: Row) => ComponentChildren;
}

export function Table<Row>(props: { columns: Column<Row>[]; rows: Row[]; empty: ComponentChildren }): JSX.Element {
  if (props.rows.length === 0) return <p class="empty">{props.empty}</p>;
  const classOf = (column: Column<Row>): string => (column.numeric ? "number" : "");
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {props.columns.map((column) => (
              <th class={classOf(column)}>{column.title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr>
              {props.columns.map((column) => (
                <td class={classOf(column)}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Card(props: { title: string; kind?: string; aside?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <section class={`card ${props.kind ?? ""}`}>
      <header>
        <h2>{props.title}</h2>
        <span class="muted">{props.aside}</span>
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

const stateTones: Record<string, string> = { RUNNING: "good", FAILED: "bad", RESTARTING: "warn", CREATED: "warn" };

export const inWords = (constant: string): string => constant.toLowerCase().replaceAll("_", " ");

export function State({ job }: { job: JobSummary }): JSX.Element {
  return <span class={`badge ${stateTones[job.state] ?? ""}`}>{job.waiting ? "waiting" : inWords(job.state)}</span>;
}

export function Loaded<T>(props: { polled: Polled<T>; show: (data: T) => ComponentChildren }): JSX.Element {
  const { data, error } = props.polled;
  return (
    <>
      {error && (
        <p class="notice bad" role="alert">
          {error}
        </p>
      )}
      {data && props.show(data)}
    </>
  );
}

export const age = (job: JobSummary): number => (job.ended_at_ms ?? Date.now()) - job.submitted_at_ms;
