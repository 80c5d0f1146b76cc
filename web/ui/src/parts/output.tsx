// A durable job's output, which it follows while the job runs.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { stream } from "../api";
import { visible } from "../format";
import { rest } from "../live";
import type { Job } from "../types";
import { Empty, Loading } from "./basics";

interface Piece {
  seq: number;
  attempt: number;
  data: unknown;
  truncated?: boolean;
}

const MOST_SHOWN = 200_000; // characters, from the end

function bytesAsText(data: unknown): string | undefined {
  if (typeof data === "string") return data;
  const encoded = (data as { $bytes?: unknown } | null)?.$bytes;
  if (typeof encoded !== "string" || !/^[\w+/]*={0,2}$/.test(encoded) || encoded.length % 4) return;
  return new TextDecoder().decode(Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0)));
}

function textOf({ data, truncated }: Piece): string {
  if (truncated) return "\n… output was left out here …\n";
  if (typeof data === "string") return data.endsWith("\n") ? data : data + "\n";
  const [only, other] = Object.entries(data instanceof Object ? data : {});
  const isPrinted = only && !other && ["stdout", "stderr"].includes(only[0]);
  return (isPrinted ? bytesAsText(only[1]) : undefined) ?? JSON.stringify(data) + "\n";
}

function useOutput(job: Job): string | undefined {
  const [text, setText] = useState<string>();
  const last = useRef({ seq: 0, attempt: 1 });
  // A retry reopens a job whose stream has ended.
  useEffect(() => {
    const unwanted = new AbortController();
    const { signal } = unwanted;
    function take(pieces: Piece[]) {
      let more = "";
      for (const piece of pieces) {
        if (piece.attempt > last.current.attempt) more += `\n── attempt ${piece.attempt} ──\n`;
        more += textOf(piece);
        last.current = piece;
      }
      setText((earlier = "") => (earlier + more).slice(-MOST_SHOWN));
    }
    void (async () => {
      let follow = false; // at first, so that a job with no output is seen to have none
      while (!signal.aborted) {
        const { request_id, user } = job;
        const params: object = { request_id, user, follow, after_seq: last.current.seq };
        const hasEnded: boolean = await stream("logs", params, signal, take).catch(() => false);
        if (hasEnded && (follow || job.finished_at)) return;
        follow ||= hasEnded;
        if (!hasEnded) await rest(2000, signal);
      }
    })();
    return () => unwanted.abort();
  }, [job.finished_at]);
  return text;
}

export function Output({ job }: { job: Job }): JSX.Element {
  const text = useOutput(job);
  const view = useRef<HTMLPreElement>(null);
  const followsEnd = useRef(true);
  useLayoutEffect(() => {
    if (followsEnd.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [text]);
  if (text === undefined) return <Loading />;
  if (!text) return <Empty title={job.finished_at ? "It had no output" : "No output yet"} />;
  return (
    <pre
      ref={view}
      class="terminal"
      tabIndex={0}
      role="group"
      aria-label="Output"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        followsEnd.current = scrollHeight - scrollTop - clientHeight < 20;
      }}
    >
      {text.length === MOST_SHOWN && "… jobmill logs shows the earlier output …\n"}
      {visible(text)}
    </pre>
  );
}
