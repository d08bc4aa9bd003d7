// Bundles src into dashboard_files.cc, which defines what ../dashboard_files.h declares.
import { writeFileSync } from "node:fs";
import { basename, extname } from "node:path";

import { build } from "esbuild";

const contentTypes = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

const { outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/style.css", "src/index.html", "src/icon.svg"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  outdir: "out",
  write: false,
});

const literalOf = (bytes) => Array.from(bytes, (byte) => "\\" + byte.toString(8).padStart(3, "0")).join("");
const entries = outputFiles.map(({ path, contents }) => {
  const route = basename(path) === "index.html" ? "/" : "/" + basename(path);
  return `{"${route}", "${contentTypes[extname(path)]}", {"${literalOf(contents)}", ${contents.length}}},`;
});

writeFileSync(
  "dashboard_files.cc",
  `#include "coordinator/web/dashboard_files.h"

std::span<const weir::DashboardFile> weir::DashboardFiles() {
  static constexpr DashboardFile kFiles[] = {${entries.join("\n")}};
  return kFiles;
}
`,
);
