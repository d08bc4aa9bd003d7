// The tables of a job's page.
import type { JSX } from "preact";

import type { Checkpoint, Job, Metrics, Operator, Subtask } from "./api";
import { clock, count, duration, moment, share, size, watermark } from "./format";
import { Card, type Column, Meter, Table } from "./parts";

const unlessZero = (value: number, text: (value: number) => string): string => (value > 0 ? text(value) : "");

const metricColumns: Column<Metrics>[] = [
  { title: "Rows in", numeric: true, cell: (each) => count(each.rows_in) },
  { title: "Rows out", numeric: true, cell: (each) => count(each.rows_out) },
  { title: "Busy", cell: (each) => <Meter value={each.own_busy} /> },
  { title: "Backpressured", cell: (each) => <Meter value={each.backpressured} tone="warn" /> },
  { title: "Entries", numeric: true, cell: (each) => unlessZero(each.state_entries, count) },
  { title: "Memory", numeric: true, cell: (each) => unlessZero(each.state_memory_bytes, size) },
  { title: "Disk", numeric: true, cell: (each) => unlessZero(each.state_disk_bytes, size) },
  { title: "Dropped", numeric: true, cell: (each) => unlessZero(each.late_rows + each.bad_rows, count) },
  { title: "Watermark", numeric: true, cell: (each) => watermark(each.watermark) },
];

export function Operators({ job, choose }: { job: Job; choose: (uid: string) => void }): JSX.Element {
  const name: Column<Operator> = {
    title: "Operator",
    cell: (operator) => (
      <button class="name link" title={operator.name} onClick={() => choose(operator.uid)}>
        {operator.name}
      </button>
    ),
  };
  return (
    <Card title="Operators" aside="Choose one to see its subtasks">
      <Table columns={[name, ...metricColumns]} rows={job.operators} empty="" />
    </Card>
  );
}

const subtaskColumns: Column<Subtask>[] = [
  { title: "Subtask", cell: (subtask) => subtask.subtask },
  ...metricColumns,
  { title: "Waiting", numeric: true, cell: (subtask) => unlessZero(subtask.buffered_bytes, size) },
  { title: "Hot keys", cell: (subtask) => subtask.hot_keys.map((hot) => `${hot.key} (${share(hot.share)})`).join(", ") },
];

export function Subtasks({ operator }: { operator: Operator }): JSX.Element {
  return (
    <Card title="Subtasks" aside={operator.name}>
      <Table columns={subtaskColumns} rows={operator.subtasks} empty="None has reported yet." />
    </Card>
  );
}

export function Checkpoints({ job }: { job: Job }): JSX.Element {
  const phase = (title: string, key: keyof Checkpoint & `${string}_ms`): Column<Checkpoint> => ({
    title,
    numeric: true,
    cell: (each) => (each.failure ? "" : duration(each[key])),
  });
  const largest = (checkpoint: Checkpoint): JSX.Element | null => {
    const [top] = [...checkpoint.operators].sort((a, b) => b.state_bytes - a.state_bytes);
    const name = job.operators.find((operator) => operator.uid === top?.uid)?.name;
    return top && name ? <span class="clipped">{`${size(top.state_bytes)} in ${name}`}</span> : null;
  };
  const columns: Column<Checkpoint>[] = [
    { title: "Id", cell: (each) => each.id },
    { title: "Ended", cell: (each) => clock(each.at_ms) },
    { title: "Duration", numeric: true, cell: (each) => duration(each.duration_ms) },
    phase("Barriers", "barrier_ms"),
    phase("Snapshot", "snapshot_ms"),
    phase("Upload", "upload_ms"),
    phase("Metadata", "metadata_ms"),
    { title: "Size", numeric: true, cell: (each) => (each.failure ? "" : size(each.state_bytes)) },
    { title: "Uploaded", numeric: true, cell: (each) => (each.failure ? "" : size(each.uploaded_bytes)) },
    { title: "Largest state", cell: (each) => (each.failure ? <span class="badge bad">failed</span> : largest(each)) },
  ];
  const { completed, failed, history } = job.checkpoints;
  return (
    <Card title="Checkpoints" aside={`${count(completed)} completed, ${count(failed)} failed`}>
      <Table columns={columns} rows={[...history].reverse()} empty="None has been taken." />
    </Card>
  );
}

interface JobEvent {
  at: number;
  kind: string;
  tone: string;
  text: string;
}

function eventsOf(job: Job): JobEvent[] {
  return [
    ...job.recent_restarts.map(({ at_ms, cause }) => ({ at: at_ms, kind: "restart", tone: "bad", text: cause })),
    ...job.checkpoints.history.flatMap(({ at_ms, failure }) =>
      failure ? [{ at: at_ms, kind: "checkpoint", tone: "bad", text: failure }] : [],
    ),
    ...job.operators.flatMap(({ name, warnings }) =>
      warnings.map(({ at_ms, text }) => ({ at: at_ms, kind: "warning", tone: "warn", text: `${name}: ${text}` })),
    ),
    ...job.operations.map(({ at_ms, description, failure }) => ({
      at: at_ms,
      kind: "operation",
      tone: failure ? "bad" : "",
      text: failure ? `${description}: ${failure}` : description,
    })),
  ].sort((a, b) => b.at - a.at);
}

const eventColumns: Column<JobEvent>[] = [
  { title: "Time", cell: (event) => moment(event.at) },
  { title: "Kind", cell: (event) => <span class={`badge ${event.tone}`}>{event.kind}</span> },
  { title: "What happened", cell: (event) => <span class="prose">{event.text}</span> },
];

export function Events({ job }: { job: Job }): JSX.Element {
  return (
    <Card title="Errors and events">
      <Table columns={eventColumns} rows={eventsOf(job)} empty="There have been no restarts, warnings or operations." />
    </Card>
  );
}
