// Retry, cancel and delete for all the jobs that match a filter, with the count shown first.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { call, messageOf } from "../api";
import { counted, visible } from "../format";
import { may, maySteer, useSession } from "../session";
import type { Filter, Page, State } from "../types";
import { Dialog } from "./dialog";

const KINDS = {
  retry: { verb: "Retry", done: "Retried", states: ["failed", "cancelled"] },
  cancel: { verb: "Cancel", done: "Cancelled", states: ["waiting", "queued", "running"] },
  delete: { verb: "Delete", done: "Deleted", states: ["succeeded", "failed", "cancelled"] },
};
type Method = keyof typeof KINDS;

interface Plan {
  filter: Filter;
  count: number;
}

// Jobs that are made after the count are left alone.
async function plan(method: Method, filter: Filter): Promise<Plan> {
  const [newest] = (await call<Page>("list", { ...filter, limit: 1 })).jobs;
  if (!newest) return { filter, count: 0 };
  const bounded = { ...filter, before: new Date(Date.parse(newest.created_at) + 1).toISOString() };
  const { count } = await call<Plan>(method, { ...bounded, dry_run: true });
  return { filter: bounded, count };
}

function Confirmation(props: { method: Method; filter: Filter; onClose: () => void }) {
  const { report } = useSession();
  const { verb, done } = KINDS[props.method];
  const [planned, setPlanned] = useState<Plan | string>();
  useEffect(() => {
    plan(props.method, props.filter).then(setPlanned, (error) => setPlanned(messageOf(error)));
  }, []);
  const ready = typeof planned === "object" ? planned : undefined;

  async function act() {
    type Result = { count: number; skipped?: number; cause?: string };
    const { count, skipped, cause } = await call<Result>(props.method, ready!.filter);
    const rest = skipped ? ` Skipped ${counted(skipped, "job")}: ${cause}.` : "";
    report(`${done} ${counted(count, "job")}.${rest}`, !!skipped);
  }

  const terms = Object.entries(props.filter).map(([name, value]) => `${name} ${String(value)}`);
  return (
    <Dialog
      title={`${verb} matching jobs`}
      verb={ready ? `${verb} ${counted(ready.count, "job")}` : verb}
      isDestructive={props.method !== "retry"}
      isReady={!!ready?.count}
      act={act}
      onClose={props.onClose}
    >
      <p role="status">
        {ready ? `This reaches ${counted(ready.count, "job")}` : "Counting the jobs"} with{" "}
        {visible(terms.join(", "))}.
        {props.method === "delete" && " Their output goes too, for good."}
      </p>
      {typeof planned === "string" && <p class="problem">{planned}</p>}
    </Dialog>
  );
}

export function Bulk(props: { filter: Filter; subject?: string }): JSX.Element {
  const { me } = useSession();
  const [chosen, choose] = useState<Method>();
  const state = props.filter.state as State | undefined;
  const { task } = props.filter;
  const mayCall = (method: Method) =>
    may(me, method) && (method !== "retry" || !task || maySteer(me, String(task)));
  const offered = (Object.keys(KINDS) as Method[]).filter(
    (method) => mayCall(method) && (!state || KINDS[method].states.includes(state)),
  );
  return (
    <>
      {offered.map((method) => (
        <button
          key={method}
          aria-label={props.subject && `${KINDS[method].verb} all ${props.subject}`}
          onClick={() => choose(method)}
        >
          {KINDS[method].verb} all
        </button>
      ))}
      {chosen && (
        <Confirmation method={chosen} filter={props.filter} onClose={() => choose(undefined)} />
      )}
    </>
  );
}
