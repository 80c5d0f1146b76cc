import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { call, messageOf } from "../api";
import { refresh } from "../live";
import { may, useSession } from "../session";

// A button that calls a method. It is there only for those who may.
export function Action(props: {
  label: string;
  subject?: string; // for those who hear the button and not its row
  method: string;
  params?: object;
  owner?: string;
  done: string;
}): JSX.Element | null {
  const { me, report } = useSession();
  const [isBusy, setBusy] = useState(false);
  if (!may(me, props.method, props.owner)) return null;

  async function act() {
    if (isBusy) return;
    setBusy(true);
    try {
      await call(props.method, props.params);
      report(props.done);
    } catch (error) {
      report(messageOf(error), true);
    }
    setBusy(false);
    refresh();
  }

  return (
    <button
      aria-label={props.subject && `${props.label} ${props.subject}`}
      aria-busy={isBusy}
      onClick={() => void act()}
    >
      {props.label}
    </button>
  );
}
