// The coordinator's JSON, as far as the pages use it.

export interface Metrics {
  rows_in: number;
  rows_out: number;
  rows_in_per_second: number;
  rows_out_per_second: number;
  late_rows: number;
  bad_rows: number;
  watermark: number | null;
  watermark_lag_ms: number | null;
  state_entries: number;
  state_memory_bytes: number;
  state_disk_bytes: number;
  buffered_bytes: number;
  own_busy: number;
  backpressured: number;
}

export interface Subtask extends Metrics {
  subtask: number;
  watermark_held_by: string | null;
  hot_keys: { key: string; share: number }[];
}

export interface Operator extends Metrics {
  uid: string;
  number: number;
  dropped_rows: number;
  name: string;
  parallelism: number;
  inputs: { from: number; partitioning: string }[];
  warnings: { at_ms: number; text: string }[];
  subtasks: Subtask[];
}

export interface Finding {
  kind: string;
  operator_uid: string | null;
  message: string;
}

export interface Checkpoint {
  id: number;
  at_ms: number;
  failure: string | null;
  duration_ms: number;
  barrier_ms: number;
  snapshot_ms: number;
  upload_ms: number;
  metadata_ms: number;
  state_bytes: number;
  uploaded_bytes: number;
  operators: { uid: string; state_bytes: number }[];
}

export interface JobSummary {
  id: string;
  name: string;
  state: string;
  ended: boolean;
  resumable: boolean;
  waiting: string | null;
  backfill: string | null;
  failure: string | null;
  findings: Finding[];
  rows_read: number;
  rows_read_per_second: number;
  dropped_rows: number;
  input_read: number | null;
  parallelism: number;
  attempt: number;
  restarts: number;
  recent_restarts: { at_ms: number; cause: string }[];
  operations: { at_ms: number; description: string; failure: string | null }[];
  checkpoints: { completed: number; failed: number; latest_at_ms: number | null; history: Checkpoint[] };
  submitted_at_ms: number;
  ended_at_ms: number | null;
}

export interface Job extends JobSummary {
  operators: Operator[];
}

export interface Point {
  at_ms: number;
  rows_read_per_second: number;
  rows_written_per_second: number;
  has_event_time: boolean;
  watermark_lag_ms: number | null;
  stalled_for_ms: number | null;
  state_memory_bytes: number;
  state_disk_bytes: number;
}

export interface Worker {
  id: string;
  data_address: string;
  slots: number;
  free_slots: number;
  draining: boolean;
  silent_for_ms: number;
  state_bytes_used: number;
  state_bytes_limit: number;
  network_bytes_used: number;
  network_bytes_limit: number;
}

/** Whether its tasks are at work. A job that stops goes on until its last checkpoint. */
export const runs = (job: JobSummary): boolean => job.state === "RUNNING" || job.state === "STOPPING";

export const age = (job: JobSummary, now: number): number =>
  Math.max((job.ended_at_ms ?? now) - job.submitted_at_ms, 0);

/** The coordinator has answered, but with an error. */
export class Refusal extends Error {}

const longestWaitMs = 20_000;

export async function get<T>(route: string): Promise<T> {
  // A relative URL would inherit a password in the page's address, which fetch refuses.
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(longestWaitMs) });
  if (response.ok) return (await response.json()) as T;
  const type = response.headers.get("Content-Type") ?? "";
  if (type === "application/json") {
    const { error } = (await response.json()) as { error: string };
    throw new Refusal(response.status === 503 ? `${error}. The jobs are shown at the leader's --http port` : error);
  }
  // Anything else but plain text is a proxy's page.
  throw new Refusal(
    type.startsWith("text/plain") ? await response.text() : `the answer was HTTP status ${response.status}`,
  );
}
