// One job: what is wrong first, then where its time goes.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { age, type Finding, get, type Job, type Point, runs } from "./api";
import { Charts } from "./chart";
import { count, duration, inWords, moment, sentence, share } from "./format";
import { Graph, legend } from "./graph";
import { Checkpoints, Events, Operators, Subtasks } from "./job_tables";
import { Live, type Reading, Steady } from "./live";
import { Card, State, useTitle, Wrapped } from "./parts";
import { useKept } from "./visit";

interface Details {
  job: Job;
  points: Point[];
  script: string | null;
}

/** A script can be long, so it is fetched again only after what may have changed it. */
function detailsLoader(id: string): () => Promise<Details> {
  let known: { version: string; script: string | null } | undefined;
  return async () => {
    const route = `jobs/${encodeURIComponent(id)}`;
    const [job, points] = await Promise.all([get<Job>(route), get<Point[]>(`${route}/timeline`)]);
    const version = [job.id, job.state, job.attempt, job.operations.at(-1)?.at_ms].join();
    if (known?.version !== version)
      known = { version, ...(await get<{ script: string | null }>(`jobs/${job.id}/script`)) };
    return { job, points, script: known.script };
  };
}

function Heading({ job, now }: { job: Job; now: number }): JSX.Element {
  const latest = job.checkpoints.latest_at_ms;
  const facts: [string, string | false][] = [
    ["Rows a second", runs(job) && count(job.rows_read_per_second)],
    ["Rows read", count(job.rows_read)],
    ["Rows dropped", job.dropped_rows > 0 && count(job.dropped_rows)],
    ["Input read", job.input_read !== null && share(job.input_read)],
    ["Duration", duration(age(job, now))],
    ["Parallelism", count(job.parallelism)],
    ["Restarts", count(job.restarts)],
    ["Last checkpoint", !job.ended && (latest === null ? "none yet" : `${duration(Math.max(now - latest, 0))} ago`)],
    ["Ended", job.ended_at_ms !== null && moment(job.ended_at_ms)],
  ];
  return (
    <header class="heading">
      <div class="title">
        <h1>
          <Wrapped name={job.name || job.id} />
        </h1>
        <State job={job} />
        <code class="muted">{job.id}</code>
      </div>
      <dl>
        {facts.map(
          ([label, value]) =>
            value && (
              <Steady key={label}>
                <div>
                  <dt>{label}</dt>
                  <dd>{value}</dd>
                </div>
              </Steady>
            ),
        )}
      </dl>
    </header>
  );
}

function Notice(props: { kind: string; title?: string; text: string; children?: ComponentChildren }): JSX.Element {
  const parts = props.text.split("`").map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part));
  return (
    <Steady>
      <p class={`notice ${props.kind}`}>
        {props.title && <strong>{props.title}</strong>} {parts} {props.children}
      </p>
    </Steady>
  );
}

/** Stays the same while the finding's figures change, and others come and go. */
function keyOf(findings: Finding[], index: number): string {
  const subjects = findings.slice(0, index + 1).map(({ kind, operator_uid }) => `${kind} ${operator_uid}`);
  return subjects.filter((subject) => subject === subjects[index]).join();
}

function Notices({ job, choose }: { job: Job; choose: (uid: string) => void }): JSX.Element {
  // For a job that has failed, a finding says this.
  const resume = `\`weir resume ${job.id}\` takes it on from where it was. Add a script to that command to edit the job as well.`;
  return (
    <>
      {job.failure && <p class="notice bad prose failure">{job.failure}</p>}
      {job.resumable && job.state !== "FAILED" && <Notice kind="plain resume" title="resumable" text={resume} />}
      {job.waiting && <Notice kind="warn" text={`The job is ${job.waiting}.`} />}
      {job.backfill && <Notice kind="plain backfill" title="backfill" text={sentence(job.backfill)} />}
      {job.findings.map(({ kind, operator_uid: uid, message }, index) => (
        <Notice key={keyOf(job.findings, index)} kind="warn finding" title={inWords(kind)} text={message}>
          {uid && (
            <button class="link" onClick={() => choose(uid)}>
              Show the operator
            </button>
          )}
        </Notice>
      ))}
    </>
  );
}

/** Shows the chosen node and its card. If the screen is too low for both, the card wins. */
function reveal(explorer: HTMLElement): void {
  const node = explorer.querySelector<HTMLElement>(".node[aria-pressed=true]");
  if (!node) return;
  node.focus({ preventScroll: true });
  for (const element of [node, explorer, explorer.lastElementChild])
    element?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function JobView({
  data: { job, points, script },
  now,
  stale,
  first,
}: Reading<Details> & { first?: string }): JSX.Element {
  useTitle(job.name || job.id);
  // Each choice is a new object, so that to choose the same again shows it again. A reload leaves the view as it was.
  const revealed = useKept<boolean>("revealed");
  const [choice, setChoice] = useState({ uid: first, isNew: !revealed.before });
  const choose = (uid: string | undefined): void => {
    setChoice({ uid, isNew: true });
    history.replaceState(history.state, "", `#/jobs/${job.id}${uid ? `/${encodeURIComponent(uid)}` : ""}`);
  };
  const explorer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (choice.isNew && explorer.current) reveal(explorer.current);
    revealed.keep(true);
  }, [choice]);
  const operator = job.operators.find(({ uid }) => uid === choice.uid);
  const live = runs(job) && !stale;
  const stillness = stale ? "As it was last seen" : "The job is not running";
  return (
    <>
      <Heading job={job} now={now} />
      <Notices job={job} choose={choose} />
      {job.operators.length > 0 && (
        <div class="explorer" ref={explorer} onKeyDown={({ key }) => key === "Escape" && choose(undefined)}>
          <Card title="Graph" kind="plan" aside={live ? legend : stillness}>
            <Graph job={job} live={live} chosen={choice.uid} choose={choose} />
          </Card>
          {operator && <Subtasks operator={operator} close={() => choose(undefined)} />}
        </div>
      )}
      <Charts job={job} points={points} />
      <Operators job={job} choose={choose} />
      <Checkpoints job={job} />
      <Events job={job} />
      {script && (
        <Card title="Script" aside="Secrets are masked">
          <pre class="script">{script}</pre>
        </Card>
      )}
    </>
  );
}

/** `operator` is the uid of the one that is chosen at first. */
export function JobPage({ id, operator }: { id: string; operator?: string }): JSX.Element {
  return <Live load={detailsLoader(id)} show={(reading) => <JobView {...reading} first={operator} />} />;
}
