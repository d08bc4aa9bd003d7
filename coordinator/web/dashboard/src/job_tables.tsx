// The tables of a job's page.
import type { JSX } from "preact";

import { type Checkpoint, type Job, type Metrics, type Operator, runs, type Subtask } from "./api";
import { count, duration, inWords, moment, share, size, watermark } from "./format";
import { Card, type Column, Meter, Table, Wrapped } from "./parts";

function unlessZero<Row>(title: string, figure: (row: Row) => number, text: (value: number) => string): Column<Row> {
  return { title, kind: "number", optional: true, cell: (row) => (figure(row) > 0 ? text(figure(row)) : "") };
}

const metricColumns: Column<Metrics>[] = [
  { title: "Rows in", kind: "number", cell: (each) => count(each.rows_in) },
  { title: "Rows out", kind: "number", cell: (each) => count(each.rows_out) },
  { title: "Busy", cell: (each) => <Meter value={each.own_busy} /> },
  { title: "Backpressured", cell: (each) => <Meter value={each.backpressured} tone="warn" /> },
  unlessZero("Entries", (each) => each.state_entries, count),
  unlessZero("Memory", (each) => each.state_memory_bytes, size),
  unlessZero("Disk", (each) => each.state_disk_bytes, size),
  unlessZero("Late", (each) => each.late_rows, count),
  unlessZero("Bad", (each) => each.bad_rows, count),
  { title: "Watermark", kind: "number", optional: true, cell: (each) => watermark(each.watermark) },
];

const numbered = (operator: Operator): string => `${operator.number} ${operator.name}`;

export function Operators({ job, choose }: { job: Job; choose: (uid: string) => void }): JSX.Element {
  const name: Column<Operator> = {
    title: "Operator",
    cell: (operator) => (
      <button class="name link" onClick={() => choose(operator.uid)}>
        <span class="muted">{operator.number}</span>&nbsp;
        <Wrapped name={operator.name} />
      </button>
    ),
  };
  const columns = [name, ...metricColumns, unlessZero<Operator>("Dropped", (operator) => operator.dropped_rows, count)];
  const aside = runs(job) ? "Choose one to see its subtasks" : "Shares of time are of the last attempt";
  return (
    <Card title="Operators" kind="operators" aside={aside}>
      <Table columns={columns} rows={job.operators} keyOf={({ uid }) => uid} empty="None has been started." />
    </Card>
  );
}

const subtaskColumns: Column<Subtask>[] = [
  { title: "Subtask", cell: (subtask) => subtask.subtask },
  ...metricColumns,
  unlessZero("Waiting", (subtask) => subtask.buffered_bytes, size),
  { title: "Held back by", optional: true, cell: (subtask) => subtask.watermark_held_by ?? "" },
  {
    title: "Hot keys",
    optional: true,
    cell: (subtask) => subtask.hot_keys.map((hot) => `${hot.key} (${share(hot.share)})`).join(", "),
  },
];

export function Subtasks({ operator, close }: { operator: Operator; close: () => void }): JSX.Element {
  const closer = (
    <button class="link" onClick={close}>
      Close
    </button>
  );
  return (
    <Card title={numbered(operator)} kind="subtasks" aside={closer}>
      <Table
        columns={subtaskColumns}
        rows={operator.subtasks}
        keyOf={({ subtask }) => subtask}
        empty="No subtask has reported yet."
      />
    </Card>
  );
}

export function Checkpoints({ job }: { job: Job }): JSX.Element {
  const phase = (title: string, key: keyof Checkpoint & `${string}_ms`): Column<Checkpoint> => ({
    title,
    kind: "number",
    cell: (each) => (each.failure ? "" : duration(each[key])),
  });
  const largest = (checkpoint: Checkpoint): JSX.Element | null => {
    const [top] = [...checkpoint.operators].sort((a, b) => b.state_bytes - a.state_bytes);
    const owner = job.operators.find((operator) => operator.uid === top?.uid);
    return top && owner ? <span class="prose">{`${numbered(owner)}: ${size(top.state_bytes)}`}</span> : null;
  };
  const columns: Column<Checkpoint>[] = [
    { title: "Id", cell: (each) => each.id },
    { title: "Ended", cell: (each) => moment(each.at_ms) },
    { title: "Duration", kind: "number", cell: (each) => duration(each.duration_ms) },
    phase("Barriers", "barrier_ms"),
    phase("Snapshot", "snapshot_ms"),
    phase("Upload", "upload_ms"),
    phase("Metadata", "metadata_ms"),
    { title: "Size", kind: "number", cell: (each) => (each.failure ? "" : size(each.state_bytes)) },
    { title: "Uploaded", kind: "number", cell: (each) => (each.failure ? "" : size(each.uploaded_bytes)) },
    {
      title: "Largest state",
      kind: "wide",
      cell: (each) => (each.failure ? <span class="badge bad">failed</span> : largest(each)),
    },
  ];
  const { completed, failed, history } = job.checkpoints;
  return (
    <Card title="Checkpoints" kind="checkpoints" aside={`${count(completed)} completed, ${count(failed)} failed`}>
      <Table columns={columns} rows={[...history].reverse()} keyOf={({ id }) => id} empty="None has been taken." />
    </Card>
  );
}

interface JobEvent {
  at: number;
  kind: string;
  tone: string;
  text: string;
}

const eventKey = ({ at, kind, text }: JobEvent): string => `${at} ${kind} ${text}`;

/** The latest first. What several subtasks say at one moment is given once. */
function eventsOf(job: Job): JobEvent[] {
  const events = [
    ...(job.failure && job.ended_at_ms
      ? [{ at: job.ended_at_ms, kind: inWords(job.state), tone: "bad", text: job.failure }]
      : []),
    ...job.recent_restarts.map(({ at_ms, cause }) => ({ at: at_ms, kind: "restart", tone: "bad", text: cause })),
    ...job.checkpoints.history.flatMap(({ at_ms, failure }) =>
      failure ? [{ at: at_ms, kind: "checkpoint", tone: "bad", text: failure }] : [],
    ),
    ...job.operators.flatMap((operator) =>
      operator.warnings.map(({ at_ms, text }) => ({
        at: at_ms,
        kind: "warning",
        tone: "warn",
        text: `${numbered(operator)}: ${text}`,
      })),
    ),
    ...job.operations.map(({ at_ms, description, failure }) => ({
      at: at_ms,
      kind: "operation",
      tone: failure ? "bad" : "",
      text: failure ? `${description}: ${failure}` : description,
    })),
  ];
  return [...new Map(events.map((event) => [eventKey(event), event])).values()].sort((a, b) => b.at - a.at);
}

const eventColumns: Column<JobEvent>[] = [
  { title: "Time", cell: (event) => moment(event.at) },
  { title: "Kind", cell: (event) => <span class={`badge ${event.tone}`}>{event.kind}</span> },
  { title: "What happened", kind: "wide", cell: (event) => <span class="prose">{event.text}</span> },
];

export function Events({ job }: { job: Job }): JSX.Element {
  return (
    <Card title="Errors and events" kind="events">
      <Table
        columns={eventColumns}
        rows={eventsOf(job)}
        keyOf={eventKey}
        empty="There have been no restarts, warnings or operations."
        stacks
      />
    </Card>
  );
}
