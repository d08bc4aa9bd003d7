// The cluster's jobs, and its workers.
import type { JSX } from "preact";

import { type JobSummary, usePolled, type Worker } from "./api";
import { count, duration, moment, size } from "./format";
import { age, Card, type Column, inWords, Loaded, Meter, State, Table } from "./parts";

const jobColumns: Column<JobSummary>[] = [
  {
    title: "Job",
    cell: (job) => (
      <a class="name" href={`#/jobs/${job.id}`}>
        {job.name || job.id}
      </a>
    ),
  },
  { title: "State", cell: (job) => <State job={job} /> },
  {
    title: "Findings",
    cell: (job) => [...new Set(job.findings.map(({ kind }) => kind))].map((kind) => <span class="badge warn">{inWords(kind)}</span>),
  },
  { title: "Rows/s", numeric: true, cell: (job) => (job.ended ? "" : count(job.rows_read_per_second)) },
  { title: "Rows read", numeric: true, cell: (job) => count(job.rows_read) },
  { title: "Slots", numeric: true, cell: (job) => job.parallelism },
  { title: "Restarts", numeric: true, cell: (job) => job.restarts },
  { title: "Duration", numeric: true, cell: (job) => duration(age(job)) },
  { title: "Submitted", numeric: true, cell: (job) => moment(job.submitted_at_ms) },
];

export function JobsPage(): JSX.Element {
  const show = (jobs: JobSummary[]): JSX.Element => {
    const newestFirst = (ended: boolean): JobSummary[] => jobs.filter((job) => job.ended === ended).reverse();
    const hint = (
      <>
        No job is running. Start one with <code>weir submit job.sql</code>.
      </>
    );
    return (
      <>
        <Card title="Running" kind="jobs">
          <Table columns={jobColumns} rows={newestFirst(false)} empty={hint} />
        </Card>
        <Card title="Ended" kind="jobs">
          <Table columns={jobColumns} rows={newestFirst(true)} empty="No job has ended yet." />
        </Card>
      </>
    );
  };
  return <Loaded polled={usePolled<JobSummary[]>("jobs")} show={show} />;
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
      worker.draining ? <span class="badge warn">draining</span> : usage(worker.slots - worker.free_slots, worker.slots, count),
  },
  { title: "State memory", cell: (worker) => usage(worker.state_bytes_used, worker.state_bytes_limit, size) },
  { title: "Network memory", cell: (worker) => usage(worker.network_bytes_used, worker.network_bytes_limit, size) },
  { title: "Last heard", numeric: true, cell: (worker) => `${duration(worker.silent_for_ms)} ago` },
];

export function WorkersPage(): JSX.Element {
  const hint = (
    <>
      No worker has joined. Start one with <code>weir-worker</code>.
    </>
  );
  const show = (workers: Worker[]): JSX.Element => (
    <Card title="Workers">
      <Table columns={workerColumns} rows={workers} empty={hint} />
    </Card>
  );
  return <Loaded polled={usePolled<Worker[]>("workers")} show={show} />;
}
