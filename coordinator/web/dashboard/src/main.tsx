import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";

import { JobPage } from "./job_page";
import { JobsPage, WorkersPage } from "./list_pages";

function App(): JSX.Element {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const jobId = /^#\/jobs\/([a-z0-9-]+)$/.exec(hash)?.[1];
  const onWorkers = hash === "#/workers";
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
      <main>{jobId ? <JobPage key={jobId} id={jobId} /> : onWorkers ? <WorkersPage /> : <JobsPage />}</main>
    </>
  );
}

render(<App />, document.body);
