// What every page knows: who is looking, and the daemon's figures.
import { createContext } from "preact";
import { useContext } from "preact/hooks";

import type { Sample } from "./history";
import type { Identity, Stats } from "./types";

export interface Session {
  me: Identity;
  stats: Stats;
  history: Sample[];
  // Says how an action went.
  report: (text: string, isFailure?: boolean) => void;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  return useContext(SessionContext)!;
}

// A token with a grant may have only those tasks run again, or sooner.
export function maySteer(me: Identity, task: string): boolean {
  return !me.tasks?.length || me.tasks.includes(task);
}

// With an `owner`, whether it may do that to this user's job or schedule.
export function may(me: Identity, method: string, owner?: string): boolean {
  if (!me.methods.includes(method)) return false;
  if (owner === undefined || owner === me.user || me.role === "operator") return true;
  return me.role === "support" && ["retry", "cancel", "update"].includes(method);
}
