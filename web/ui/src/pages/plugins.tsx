import type { JSX } from "preact";

import { counted, visible } from "../format";
import { useLive } from "../live";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Heading, Loaded } from "../parts/basics";
import { Table } from "../parts/table";
import type { Plugin } from "../types";

function status(plugin: Plugin) {
  if (plugin.error)
    return <Badge tone="failed">{plugin.build ? "Old code serves" : "Not loaded"}</Badge>;
  return plugin.pid ? (
    <Badge tone="succeeded">Serving</Badge>
  ) : (
    <Badge tone="queued">Starting</Badge>
  );
}

function story(plugin: Plugin) {
  return (
    <>
      <b class="line">{visible(plugin.name)}</b>
      <code class="line muted">{visible(plugin.path ?? "")}</code>
      {plugin.error && <code class="wrapped error">{visible(plugin.error)}</code>}
    </>
  );
}

export function Plugins(): JSX.Element {
  const live = useLive<{ plugins: Plugin[] }>("plugins");
  return (
    <>
      <Heading title="Plugins" lead="Each has a runner of its own">
        <Action
          label="Reload"
          method="reload"
          done="The settings and plugins have been read again."
        />
      </Heading>
      <Card>
        <Loaded live={live}>
          {({ plugins }) =>
            plugins.length === 0 ? (
              <Empty title="No plugins" />
            ) : (
              <Table
                label="Plugins"
                rows={plugins.toSorted((one, other) => Number(!one.error) - Number(!other.error))}
                keyOf={(plugin) => plugin.name}
                columns={[
                  { title: "Plugin", kind: "wide", cell: story },
                  {
                    title: "Tasks",
                    kind: "minor",
                    cell: (plugin) => counted(plugin.tasks.length, "task"),
                  },
                  {
                    title: "Build",
                    kind: "minor",
                    cell: (plugin) => <code>{plugin.build?.slice(0, 8)}</code>,
                  },
                  { title: "State", cell: status },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
