// One job: what is wrong first, then where its time goes.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { type Finding, type Job, type Point, usePolled } from "./api";
import { Chart } from "./chart";
import { brief, count, duration, share, size } from "./format";
import { Graph } from "./graph";
import { Checkpoints, Events, Operators, Subtasks } from "./job_tables";
import { age, Card, inWords, Loaded, State } from "./parts";

const byteSteps = Array.from({ length: 50 }, (_, power) => 2 ** power);

function Heading({ job }: { job: Job }): JSX.Element {
  const latest = job.checkpoints.latest_at_ms;
  const facts: [string, string | false][] = [
    ["Rows a second", !job.ended && count(job.rows_read_per_second)],
    ["Rows read", count(job.rows_read)],
    ["Input read", job.input_read !== null && share(job.input_read)],
    ["Duration", duration(age(job))],
    ["Parallelism", count(job.parallelism)],
    ["Restarts", count(job.restarts)],
    ["Last checkpoint", !job.ended && (latest === null ? "none yet" : `${duration(Math.max(Date.now() - latest, 0))} ago`)],
  ];
  return (
    <header class="heading">
      <div class="title">
        <h1>{job.name || job.id}</h1>
        <State job={job} />
        <code class="muted">{job.id}</code>
      </div>
      <dl>
        {facts.map(
          ([label, value]) =>
            value && (
              <div>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </header>
  );
}

function FindingNotice({ finding }: { finding: Finding }): JSX.Element {
  const parts = finding.message.split("`").map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part));
  return (
    <p class="notice warn finding">
      <strong>{inWords(finding.kind)}</strong> {parts}
    </p>
  );
}

function Charts({ job }: { job: Job }): JSX.Element | null {
  const points = usePolled<Point[]>(`jobs/${job.id}/timeline`).data ?? [];
  if (job.ended && points.length < 2) return null;
  return (
    <div class="charts">
      <Chart
        title="Rows a second"
        points={points}
        format={brief}
        series={[
          { label: "Read", key: "rows_read_per_second" },
          { label: "Written", key: "rows_written_per_second" },
        ]}
      />
      <Chart
        title="Watermark lag"
        points={points}
        format={duration}
        series={[{ label: "Highest", key: "watermark_lag_ms" }]}
        empty="The job uses no watermark."
      />
      <Chart
        title="State size"
        points={points}
        format={size}
        steps={byteSteps}
        series={[
          { label: "Memory", key: "state_memory_bytes" },
          { label: "Disk", key: "state_disk_bytes" },
        ]}
      />
    </div>
  );
}

const legend = (
  <span class="legend">
    <span class="good">flowing</span>
    <span class="warn">backpressured</span>
    <span class="bad">bottleneck</span>
  </span>
);

export function JobPage({ id }: { id: string }): JSX.Element {
  const [chosen, setChosen] = useState<string>();
  const choose = (uid: string): void => setChosen(uid === chosen ? undefined : uid);
  const show = (job: Job): JSX.Element => {
    const operator = job.operators.find(({ uid }) => uid === chosen);
    return (
      <>
        <Heading job={job} />
        {job.failure && <p class="notice bad prose failure">{job.failure}</p>}
        {job.waiting && <p class="notice warn">The job is {job.waiting}.</p>}
        {job.findings.map((finding) => (
          <FindingNotice finding={finding} />
        ))}
        <Card key="graph" title="Graph" aside={!job.ended && legend}>
          <Graph job={job} chosen={chosen} choose={choose} />
        </Card>
        {operator && <Subtasks operator={operator} />}
        <Charts key="charts" job={job} />
        <Operators job={job} choose={choose} />
        <Checkpoints job={job} />
        <Events job={job} />
      </>
    );
  };
  return <Loaded polled={usePolled<Job>(`jobs/${id}`)} show={show} />;
}
