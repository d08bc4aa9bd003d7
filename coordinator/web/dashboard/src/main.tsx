import { type JSX, render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

import { JobPage } from "./job_page";
import { JobsPage, WorkersPage } from "./list_pages";

/** The parts of the address after "#/". */
function route(): string[] {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

function App(): JSX.Element {
  const [visits, setVisits] = useState(0);
  useLayoutEffect(() => addEventListener("hashchange", () => setVisits((before) => before + 1)), []);
  const [section, job, operator] = route();
  const onWorkers = section === "workers";
  const list = onWorkers ? <WorkersPage /> : <JobsPage />;
  return (
    <>
      <nav>
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" /> Weir
        </a>
        <a href="#/" aria-current={!onWorkers}>
          Jobs
        </a>
        <a href="#/workers" aria-current={onWorkers}>
          Workers
        </a>
      </nav>
      <main key={visits}>{section === "jobs" && job ? <JobPage id={job} operator={operator} /> : list}</main>
    </>
  );
}

history.scrollRestoration = "manual";
render(<App />, document.body);
