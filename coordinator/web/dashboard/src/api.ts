// The coordinator's JSON, as far as the pages use it, and the way to keep it fresh.
import { useEffect, useState } from "preact/hooks";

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
  hot_keys: { key: string; share: number }[];
}

export interface Operator extends Metrics {
  uid: string;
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
  waiting: string | null;
  failure: string | null;
  findings: Finding[];
  rows_read: number;
  rows_read_per_second: number;
  input_read: number | null;
  parallelism: number;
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
  watermark_lag_ms: number | null;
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

/** After an error, `data` is the last that came. */
export interface Polled<T> {
  data?: T;
  error?: string;
}

const pollIntervalMs = 1000;

async function load<T>(route: string): Promise<Polled<T>> {
  try {
    // A relative URL would inherit a password in the page's address, which fetch refuses.
    const response = await fetch(new URL(`api/${route}`, location.origin + location.pathname));
    if (response.ok) return { data: (await response.json()) as T };
    const isJson = response.headers.get("Content-Type") === "application/json";
    return { error: isJson ? ((await response.json()) as { error: string }).error : await response.text() };
  } catch {
    return { error: "The coordinator does not answer. Trying again…" };
  }
}

export function usePolled<T>(route: string): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const poll = async (): Promise<void> => {
      const { data, error } = await load<T>(route);
      if (!wanted) return;
      setPolled((before) => ({ data: data ?? before.data, error }));
      timer = window.setTimeout(poll, pollIntervalMs);
    };
    void poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [route]);
  return polled;
}
