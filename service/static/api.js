// The public API, and the curl command for the same request.

export class Refusal extends Error {
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

export async function call(path, key, { headers = {}, ...options } = {}) {
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(`v1/${path}`, { headers, ...options });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function asCurl(fileName, readOptions, spec, needsKey) {
  // Inside -F, curl gives its own meaning to ; and , unless the name is in double quotes.
  const file = `file=@"${fileName.replace(/["\\]/g, "\\$&")}"`;
  const fields = Object.entries({ ...readOptions, spec: JSON.stringify(spec) });
  return [
    `curl ${forShell(new URL("v1/jobs", location.href).href)} -H 'Prefer: wait=600'`,
    ...(needsKey ? ['-H "Authorization: Bearer $EQUIPOISE_KEY"'] : []),
    `-F ${forShell(file)}`,
    ...fields.map(([name, value]) => `--form-string ${forShell(`${name}=${value}`)}`),
  ].join(" \\\n  ");
}
