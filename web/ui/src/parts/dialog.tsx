import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { messageOf } from "../api";
import { visible } from "../format";
import { refresh } from "../live";

// Asks before it acts. A refusal is shown in it, and it stays open for another try.
export function Dialog(props: {
  title: string;
  verb: string;
  isDestructive?: boolean;
  isReady?: boolean;
  act: (form: FormData) => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
}): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(form: HTMLFormElement) {
    setBusy(true);
    try {
      await props.act(new FormData(form));
      dialog.current?.close();
    } catch (error) {
      setProblem(messageOf(error));
    }
    setBusy(false);
    refresh();
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={props.onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id={titleId}>{visible(props.title)}</h2>
        {props.children}
        <p class="problem" role="alert">
          {visible(problem)}
        </p>
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button
            class={props.isDestructive ? "danger" : "primary"}
            disabled={isBusy || props.isReady === false}
          >
            {isBusy ? "Working…" : props.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
