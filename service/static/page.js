// The page's behaviour. Users' text reaches the document only as text nodes and option values.
import { asCurl, call, Refusal } from "./api.js";

const READ_OPTIONS = ["separator", "decimal", "encoding", "na_values", "sheet"];
const USUAL_CODINGS = ["0,1", "false,true", "no,yes"];
const $ = (id) => document.getElementById(id);
const api = (path, options) => call(path, $("key").value.trim(), options);
const json = async (path, options) => (await api(path, options)).json();
const filledIn = (ids) => Object.fromEntries(ids.map((id) => [id, $(id).value]).filter(([, value]) => value));

let dataset, uploads = 0, runningId, shown;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showError(error, fallback) {
  if (error.problem?.status === 401) $("key-field").hidden = false;
  const named = error.problem?.field?.split(".")[0];
  const field = $(named === "categorical" ? "covariates" : named)?.closest(".field");
  const place = field && !field.closest("[hidden]") ? field : $(fallback).closest(".field");
  const control = place.matches("fieldset") ? place : place.querySelector("input, select, textarea, button");
  place.append(element("p", { className: "error", id: "error", role: "alert" }, error.message));
  place.closest("details")?.setAttribute("open", "");
  control.setAttribute("aria-describedby", "error");
  control.focus();
}

// Wraps a handler so that its failure shows beside the field at fault, or else beside `fallback`.
const guarded = (fallback, work) => async (event) => {
  event?.preventDefault();
  $("error")?.remove();
  document.querySelector("[aria-describedby]")?.removeAttribute("aria-describedby");
  try {
    await work(event);
  } catch (error) {
    showError(error, fallback);
  }
};

async function upload() {
  const [file] = $("file").files;
  if (!file) return;
  const mine = ++uploads, options = filledIn(READ_OPTIONS), previous = dataset;
  dataset = undefined;
  $("question").hidden = $("result").hidden = true;
  $("about").textContent = `Reading ${file.name}…`;
  // Nothing came of the last upload, so it need not stay on the server.
  if (previous && !previous.used) api(`datasets/${previous.id}`, { method: "DELETE" }).catch(() => {});
  try {
    const found = await json(`datasets?${new URLSearchParams(options)}`, { method: "POST", body: file });
    if (mine === uploads) showColumns({ ...found, fileName: file.name, options });
  } finally {
    if (!dataset && mine === uploads) $("about").textContent = "";
  }
}

function showColumns(found) {
  dataset = found;
  const size = `${found.fileName}: ${found.rows.toLocaleString("en")} rows, ${found.columns.length} columns.`;
  $("about").textContent = [size, ...found.notes.map((note) => note.message)].join(" ");
  const choices = (first) => [new Option(first, ""), ...found.columns.map(({ name }) => new Option(name, name))];
  $("treatment").replaceChildren(...choices("choose…"));
  $("outcome").replaceChildren(...choices("none: design only"));
  $("columns").replaceChildren(...found.columns.map(columnRow));
  $("all").checked = false;
  showRole("treatment", "treated_value");
  showRole("outcome", "outcome_value");
  $("question").hidden = false;
}

function columnRow({ name, type, missing, distinct, distinct_is_estimate: rough, levels }) {
  const box = (className, more) => element("input", { type: "checkbox", className, value: name, ...more });
  const cells = [
    element("label", {}, box("covariate"), ` ${name}`),
    type,
    missing.toLocaleString("en"),
    levels ? levels.join(", ") : `${rough ? "about " : ""}${distinct.toLocaleString("en")} different`,
    type === "number" && distinct > 2 && distinct <= 100 ? box("categorical", { ariaLabel: `${name} is a category` }) : "",
  ];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

// A two-valued column that is not 0/1, true/false or yes/no needs the user to say which value counts.
function showRole(role, valueId) {
  const levels = dataset.columns.find(({ name }) => name === $(role).value)?.levels ?? [];
  const spellings = new Map(levels.map((level) => [level.toLowerCase(), level]));
  const needed = spellings.size === 2 && !USUAL_CODINGS.includes([...spellings.keys()].sort().join());
  const choices = needed ? [...spellings.values()].map((level) => new Option(level, level)) : [];
  $(valueId).replaceChildren(new Option("choose…", ""), ...choices);
  $(valueId).closest(".field").hidden = !needed;
  for (const box of document.querySelectorAll(".covariate")) {
    box.disabled = [$("treatment").value, $("outcome").value].includes(box.value);
  }
}

function readSpec() {
  const ticked = (kind) => [...document.querySelectorAll(`.${kind}:checked:enabled`)].map((box) => box.value);
  const spec = filledIn(["treatment", "treated_value", "outcome", "outcome_value", "method", "adjustment", "estimand", "trim"]);
  spec.covariates = ticked("covariate");
  const categorical = ticked("categorical").filter((name) => spec.covariates.includes(name));
  if (categorical.length) spec.categorical = categorical;
  const strata = $("strata").disabled ? "" : $("strata").value.trim();
  if (strata) spec.strata = Number(strata) || strata;
  if (!spec.treatment) throw new Refusal({ field: "treatment", detail: "Choose the treatment's column." });
  if (!spec.covariates.length) throw new Refusal({ field: "covariates", detail: "Tick at least one covariate." });
  try {
    return { ...spec, ...JSON.parse($("spec").value.trim() || "{}") };
  } catch (error) {
    throw new Refusal({ field: "spec", detail: `This is not valid JSON: ${error.message}` });
  }
}

function showRunning(running) {
  $("run").disabled = running;
  $("cancel").hidden = $("progress").hidden = !running;
  $("progress").value = 0;
  $("stage").textContent = running ? "submitting" : "";
}

async function run() {
  const spec = readSpec(), source = dataset, waiting = () => ({ headers: { Prefer: "wait=1" } });
  $("result").hidden = true;
  showRunning(true);
  try {
    let job = await json("jobs", { method: "POST", body: JSON.stringify({ ...spec, dataset_id: source.id }) });
    source.used = true;
    runningId = job.id;
    while (job.status === "queued" || job.status === "running") {
      $("progress").value = job.progress.fraction;
      $("stage").textContent = job.progress.stage;
      job = await json(`jobs/${job.id}`, waiting());
    }
    if (job.error) throw new Refusal(job.error);
    if (job.status !== "succeeded") return;
    $("stage").textContent = "drawing the report";
    const report = await (await api(`jobs/${job.id}/report`)).text();
    // Another file may have been chosen meanwhile.
    if (source === dataset) showResult({ id: job.id, report }, asCurl(source.fileName, source.options, spec, $("key").value));
  } finally {
    showRunning(false);
  }
}

function showResult(result, curl) {
  shown = result;
  $("curl").textContent = curl;
  $("result").hidden = false;
  $("report").srcdoc = result.report;
  $("result-heading").focus();
}

function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function copyCurl() {
  $("curl").closest("details").open = true;
  getSelection().selectAllChildren($("curl"));
  // The clipboard is open only to localhost and HTTPS. Elsewhere the command is left selected.
  await navigator.clipboard?.writeText($("curl").textContent);
}

async function start() {
  const { methods, adjustments } = await json("methods");
  $("method").replaceChildren(...methods.map(({ name, description }) => element("option", { title: description }, name)));
  $("adjustment").replaceChildren(...adjustments.map((name) => new Option(name.replace("_", " "), name)));
  $("key-field").hidden = (await fetch("v1/datasets?limit=1")).status !== 401;
}

for (const id of ["file", "key", ...READ_OPTIONS]) $(id).onchange = guarded("file", upload);
document.ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = guarded("file", (event) => {
  $("drop").classList.remove("over");
  $("file").files = event.dataTransfer.files;
  return upload();
});
$("treatment").onchange = () => showRole("treatment", "treated_value");
$("outcome").onchange = () => showRole("outcome", "outcome_value");
$("adjustment").onchange = () => ($("strata").disabled = $("adjustment").value !== "stratification");
$("all").onchange = () => document.querySelectorAll(".covariate").forEach((box) => (box.checked = $("all").checked));
$("form").onsubmit = guarded("run", () => dataset && run());
$("cancel").onclick = guarded("run", () => api(`jobs/${runningId}/cancel`, { method: "POST" }));
$("report").onload = () => ($("report").style.height = `${$("report").contentDocument.body.scrollHeight + 40}px`);
$("save-report").onclick = () => save(new Blob([shown.report], { type: "text/html" }), "report.html");
$("save-rows").onclick = guarded("save-rows", async () => save(await (await api(`jobs/${shown.id}/rows`)).blob(), "rows.csv"));
$("copy").onclick = guarded("copy", copyCurl);
guarded("file", start)();
