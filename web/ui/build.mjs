// Usage: node build.mjs PACKAGES OUT, where PACKAGES has the folder node_modules.
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";
import { gzipSync } from "node:zlib";

const [packages, out] = process.argv.slice(2).map((folder) => path.resolve(folder));
const esbuild = createRequire(`${packages}/`)("esbuild");

await esbuild.build({
  entryPoints: ["src/app.tsx", "src/app.css"],
  outdir: out,
  nodePaths: [`${packages}/node_modules`],
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2024",
  logLevel: "warning",
});
for (const name of ["app.js", "app.css"]) {
  await writeFile(`${out}/${name}.gz`, gzipSync(await readFile(`${out}/${name}`), { level: 9 }));
}
for (const name of ["index.html", "icon.svg"]) await copyFile(`src/${name}`, `${out}/${name}`);
