// Calls the daemon's public methods through jobmill-web.

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  get needsLogin(): boolean {
    return this.status === 401;
  }

  // Nothing was wrong with the call itself.
  get isOutage(): boolean {
    return this.status === 0 || this.status === 502 || this.status === 503;
  }
}

interface RawJson {
  rawJSON?: (text: string) => unknown;
}

// A job's number may have more digits than JavaScript's, and must not be shown or sent rounded.
export function parseJson(text: string): unknown {
  const { rawJSON } = JSON as RawJson;
  if (!rawJSON || !/\d{16}|\d[eE]/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_: string, value: unknown, context?: { source?: string }) => {
    if (typeof value !== "number") return value;
    const source = context?.source ?? "";
    const isInexact = /^-?\d{16,}$/.test(source) ? String(value) !== source : !isFinite(value);
    return isInexact ? rawJSON(source) : value;
  });
}

function refusalIn(text: string, status: number): Refusal {
  try {
    return new Refusal((JSON.parse(text) as { error: Error }).error.message, status);
  } catch {
    return new Refusal(`The server answered with the status ${status}.`, status);
  }
}

async function post(path: string, params: object, accept: string, signal?: AbortSignal) {
  let response: Response;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: accept },
      body: JSON.stringify(params),
      signal,
    });
  } catch {
    throw new Refusal("The server cannot be reached.", 0);
  }
  if (!response.ok) throw refusalIn(await response.text(), response.status);
  return response;
}

export async function call<Result>(
  method: string,
  params: object = {},
  signal?: AbortSignal,
): Promise<Result> {
  const response = await post(`/api/${method}`, params, "application/json", signal);
  return parseJson(await response.text()) as Result;
}

// Gives the notifications as they come, some at a time. True if the call came to its result.
export async function stream<Params>(
  method: string,
  params: object,
  signal: AbortSignal,
  take: (notifications: Params[]) => void,
): Promise<boolean> {
  const response = await post(`/api/${method}`, params, "application/x-ndjson", signal);
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let hasResult = false;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const end = piece.value.lastIndexOf("\n");
    const lines = end < 0 ? [] : (rest + piece.value.slice(0, end)).split("\n");
    rest = end < 0 ? rest + piece.value : piece.value.slice(end + 1);
    const messages = lines.map(parseJson) as {
      jsonrpc?: string;
      method?: string;
      params: Params;
    }[];
    take(messages.filter((each) => each.method === "output").map((each) => each.params));
    hasResult ||= messages.some((each) => !each.jsonrpc);
  }
  return hasResult;
}

export async function logOut(): Promise<void> {
  await post("/logout", {}, "application/json");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
