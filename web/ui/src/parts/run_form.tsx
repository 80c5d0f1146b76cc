// The form that submits a job: a field for each of the task's parameters, or else JSON.

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { call, messageOf, parseJson } from "../api";
import { visible } from "../format";
import { linkToJob } from "../route";
import { useSession } from "../session";
import type { Parameter, Task } from "../types";
import { Dialog } from "./dialog";

const NUMBERS = ["priority", "retries", "delay"];
const LARGEST_FILE = 11 << 20; // as base64, it must fit a call

function jsonIn(text: string, complaint: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`${complaint}: ${messageOf(error)}`, { cause: error });
  }
}

const isText = ({ type }: Parameter) => type === "string" || type === "path";

async function contentOf(file: File): Promise<{ $bytes: string }> {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} is too large for a job's arguments`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { $bytes: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

// An empty field is left out, so that the task's own default holds.
async function argumentsIn(form: FormData, parameters: Parameter[]): Promise<unknown> {
  const members: [string, unknown][] = [];
  for (const [index, parameter] of parameters.entries()) {
    const { name } = parameter;
    const given = form.get(`argument${index}`);
    if (given instanceof File) {
      if (given.name) members.push([name, await contentOf(given)]);
    } else if (given) {
      members.push([name, isText(parameter) ? given : jsonIn(given, `${name} is not JSON`)]);
    }
  }
  return Object.fromEntries(members);
}

function Field({ parameter, name }: { parameter: Parameter; name: string }) {
  const { type, required, default: value } = parameter;
  const shown = typeof value === "string" && isText(parameter) ? value : JSON.stringify(value);
  const note = `${type ?? "JSON"}${required === false ? ", optional" : ""}`;
  return (
    <label>
      <span>
        {visible(parameter.name)} <span class="muted">({visible(note)})</span>
      </span>
      {type === "boolean" ? (
        <select name={name} required={required}>
          <option value="" />
          <option>true</option>
          <option>false</option>
        </select>
      ) : type === "bytes" ? (
        <input name={name} type="file" required={required} />
      ) : (
        <input name={name} required={required} placeholder={shown} spellcheck={false} />
      )}
    </label>
  );
}

export function RunForm({ task, onClose }: { task: Task; onClose: () => void }): JSX.Element {
  const { me } = useSession();
  const parameters = task.parameters ?? [];
  const [asJson, setAsJson] = useState(parameters.length === 0);

  async function submit(form: FormData) {
    const text = (name: string) => form.get(name) as string;
    const numbers = NUMBERS.filter(text).map((name) => [name, Number(text(name))] as const);
    const { request_id } = await call<{ request_id: string }>("submit", {
      task: task.name,
      args: asJson
        ? jsonIn(text("args").trim() || "{}", "The arguments are not JSON")
        : await argumentsIn(form, parameters),
      tag: text("tag") || undefined,
      ...Object.fromEntries(numbers),
    });
    location.hash = linkToJob(request_id, me.user);
  }

  return (
    <Dialog title={`Run ${task.name}`} verb="Submit" act={submit} onClose={onClose}>
      {task.description && <p class="muted">{visible(task.description)}</p>}
      {asJson ? (
        <label>
          Arguments, as JSON
          <textarea name="args" rows={6} placeholder="{}" spellcheck={false} />
        </label>
      ) : (
        parameters.map((parameter, index) => (
          <Field key={index} parameter={parameter} name={`argument${index}`} />
        ))
      )}
      {parameters.length > 0 && (
        <p>
          <button type="button" onClick={() => setAsJson(!asJson)}>
            {asJson ? "Fill in fields instead" : "Write JSON instead"}
          </button>
        </p>
      )}
      <div class="fields">
        <label>
          Tag
          <input name="tag" />
        </label>
        <label>
          Priority
          <input name="priority" type="number" />
        </label>
        <label>
          Retries
          <input name="retries" type="number" min={0} />
        </label>
        <label>
          Delay, in seconds
          <input name="delay" type="number" min={0} step="any" />
        </label>
      </div>
    </Dialog>
  );
}
