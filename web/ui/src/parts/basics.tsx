// The small pieces that pages are made of.
import type { ComponentChildren, JSX } from "preact";

import { relative, visible } from "../format";
import type { Live } from "../live";
import type { State } from "../types";

export type Tone = State | "neutral";

interface Parent {
  children?: ComponentChildren;
}

export function Badge({ tone, children }: Parent & { tone: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{children ?? tone}</span>;
}

export function Heading(props: Parent & { title: string; lead?: ComponentChildren }): JSX.Element {
  document.title = `${props.title} · Jobmill`;
  return (
    <header class="heading">
      <div>
        <h1>{visible(props.title)}</h1>
        {props.lead && <p>{props.lead}</p>}
      </div>
      <div class="actions">{props.children}</div>
    </header>
  );
}

export function Card(props: Parent & { title?: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card">
      {props.title && (
        <header>
          <h2>{props.title}</h2>
          {props.aside}
        </header>
      )}
      {props.children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading(): JSX.Element {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Loaded<Result>(props: {
  live: Live<Result>;
  children: (result: Result) => ComponentChildren;
}): JSX.Element {
  const { result, refusal } = props.live;
  if (result !== undefined) return <>{props.children(result)}</>;
  if (!refusal || refusal.isOutage) return <Loading />;
  return <Empty title="This cannot be shown">{visible(refusal.message)}</Empty>;
}

export function Time({ at }: { at?: string | null }): JSX.Element | null {
  if (!at) return null;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {relative(at)}
    </time>
  );
}

export function Progress({ fraction }: { fraction: number }): JSX.Element {
  return <progress value={fraction} aria-label="Progress" />;
}

const LONGEST_TEXT = 200_000;

export function Text({ label, text }: { label: string; text: string }): JSX.Element {
  const cut = text.length > LONGEST_TEXT ? "\n… jobmill get shows the rest" : "";
  return (
    <pre tabIndex={0} role="group" aria-label={label}>
      {visible(text.slice(0, LONGEST_TEXT)) + cut}
    </pre>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
