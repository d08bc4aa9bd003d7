// The cluster's jobs, and its workers.
import type { JSX } from "preact";

import { age, get, type JobSummary, runs, type Worker } from "./api";
import { count, duration, inWords, moment, size } from "./format";
import { Live, type Reading } from "./live";
import { Card, type Column, Meter, State, Table, useTitle, Wrapped } from "./parts";

function remarks(job: JobSummary): JSX.Element | "" {
  const kinds = [...new Set(job.findings.map(({ kind }) => kind))];
  const text = job.waiting ?? job.backfill;
  if (kinds.length === 0 && !text) return "";
  return (
    <span class="remarks">
      {kinds.map((kind) => (
        <span class="badge warn">{inWords(kind)}</span>
      ))}
      {text && <span class="prose">{text}</span>}
    </span>
  );
}

/** The lines after the first, such as an excerpt or a hint, are for the job's page. */
const cause = ({ failure }: JobSummary): JSX.Element | "" =>
  failure ? <span class="prose cause">{failure.split("\n")[0]}</span> : "";

function Jobs({ data: jobs, now }: Reading<JobSummary[]>): JSX.Element {
  const identity: Column<JobSummary>[] = [
    {
      title: "Job",
      cell: (job) => (
        <a class="name" href={`#/jobs/${job.id}`}>
          <Wrapped name={job.name || job.id} />
        </a>
      ),
    },
    { title: "State", cell: (job) => <State job={job} /> },
  ];
  const totals: Column<JobSummary>[] = [
    { title: "Rows read", kind: "number", cell: (job) => count(job.rows_read) },
    { title: "Restarts", kind: "number", cell: (job) => job.restarts },
    { title: "Duration", kind: "number", cell: (job) => duration(age(job, now)) },
  ];
  const runningColumns: Column<JobSummary>[] = [
    ...identity,
    { title: "Findings", kind: "wide", cell: remarks },
    { title: "Rows/s", kind: "number", cell: (job) => (runs(job) ? count(job.rows_read_per_second) : "") },
    { title: "Slots", kind: "number", cell: (job) => job.parallelism },
    ...totals,
    { title: "Submitted", kind: "number", cell: (job) => moment(job.submitted_at_ms) },
  ];
  const endedColumns: Column<JobSummary>[] = [
    ...identity,
    { title: "Cause", kind: "wide", cell: cause },
    ...totals,
    { title: "Ended", kind: "number", cell: (job) => moment(job.ended_at_ms ?? now) },
  ];
  const running = jobs.filter((job) => !job.ended).sort((a, b) => b.submitted_at_ms - a.submitted_at_ms);
  const ended = jobs.filter((job) => job.ended).sort((a, b) => (b.ended_at_ms ?? 0) - (a.ended_at_ms ?? 0));
  const hint = (
    <>
      No job is running. Start one with <code>weir submit job.sql</code>.
    </>
  );
  return (
    <>
      <Card title="Running" kind="jobs running">
        <Table columns={runningColumns} rows={running} keyOf={(job) => job.id} empty={hint} stacks />
      </Card>
      <Card title="Ended" kind="jobs ended">
        <Table columns={endedColumns} rows={ended} keyOf={(job) => job.id} empty="No job has ended yet." stacks />
      </Card>
    </>
  );
}

export function JobsPage(): JSX.Element {
  useTitle("Jobs");
  return <Live load={() => get<JobSummary[]>("jobs")} show={(reading) => <Jobs {...reading} />} />;
}

const usage = (used: number, limit: number, text: (value: number) => string): JSX.Element => (
  <Meter value={limit > 0 ? used / limit : 0} label={`${text(used)} of ${text(limit)}`} />
);

const workerColumns: Column<Worker>[] = [
  { title: "Worker", cell: (worker) => <span class="name">{worker.id}</span> },
  { title: "Address", cell: (worker) => worker.data_address || "in this process" },
  {
    title: "Slots",
    cell: (worker) =>
      worker.draining ? (
        <span class="badge warn">draining</span>
      ) : (
        usage(worker.slots - worker.free_slots, worker.slots, count)
      ),
  },
  { title: "State memory", cell: (worker) => usage(worker.state_bytes_used, worker.state_bytes_limit, size) },
  { title: "Network memory", cell: (worker) => usage(worker.network_bytes_used, worker.network_bytes_limit, size) },
  { title: "Last heard", kind: "number", cell: (worker) => `${duration(worker.silent_for_ms)} ago` },
];

export function WorkersPage(): JSX.Element {
  useTitle("Workers");
  const hint = (
    <>
      No worker has joined. Start one with <code>weir-worker</code>.
    </>
  );
  const show = ({ data }: Reading<Worker[]>): JSX.Element => (
    <Card title="Workers">
      <Table columns={workerColumns} rows={data} keyOf={(worker) => worker.id} empty={hint} stacks />
    </Card>
  );
  return <Live load={() => get<Worker[]>("workers")} show={show} />;
}
