import type { JSX } from "preact";

import { count, visible } from "../format";
import { useLive } from "../live";
import { Badge, Card, Empty, Heading, Loaded } from "../parts/basics";
import { Table } from "../parts/table";
import { link } from "../route";
import type { Keys } from "../types";

export function KeysPage(): JSX.Element {
  const live = useLive<Keys>("keys");
  const lead = live.result?.sampled
    ? `From a sample of ${count(live.result.count)} keys`
    : "The customers, hosts or documents that have the most unfinished jobs";
  return (
    <>
      <Heading title="Keys" lead={lead} />
      <Card>
        <Loaded live={live}>
          {({ keys }) =>
            keys.length === 0 ? (
              <Empty title="No key has unfinished jobs">
                Give jobs a key, and the keys take turns.
              </Empty>
            ) : (
              <Table
                label="Keys"
                rows={keys}
                keyOf={({ key, task, user }) => JSON.stringify([key, task, user])}
                columns={[
                  {
                    title: "Key",
                    kind: "wide",
                    cell: ({ key, task, user, held }) => (
                      <span class="line">
                        <a href={link("jobs", { key, task, user })}>
                          <b>{visible(key)}</b>
                        </a>{" "}
                        {held && <Badge tone="queued">At its limit</Badge>}
                      </span>
                    ),
                  },
                  { title: "Task", cell: (key) => visible(key.task) },
                  { title: "User", kind: "minor", cell: (key) => visible(key.user) },
                  { title: "Jobs", kind: "number", cell: (key) => count(key.jobs) },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
