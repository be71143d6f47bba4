// Who changed what: the audit of the whole service, or of one model.

import { call, route } from "../api.js";
import { join, moment, setting, shorten, words } from "../format.js";
import { PageHead, Table, answered, isolated, pager, placeholder, withCode } from "../parts/layout.js";
import { html, useAnswer, useCount, useState } from "../view.js";

const PAGE = 25;

function describeDetails(details) {
  const describe = (value) =>
    value?.to === undefined ? setting(value) : `${setting(value.from)} → ${setting(value.to)}`;
  const given = Object.entries(details).filter(([name, value]) => value !== null && name !== "job");
  return join(given.map(([name, value]) => `${name}: ${shorten(describe(value), 200)}`));
}

export function Audit({ model }) {
  const [cursor, setCursor] = useState(null);
  const ask = (signal) => call(route("audit"), { query: { model, cursor, limit: PAGE }, signal });
  const columns = [
    { title: "Time", cell: ({ time }) => moment(time) },
    { title: "Key", cell: ({ actor }) => isolated(actor) },
    {
      title: "Change",
      cell: ({ action }) => html`<b>${words(action.replace(".", " ").replace("dataset", "data set"))}</b>`,
    },
    {
      title: model ? "Version" : "Model",
      cell: (item) => join([!model && item.model, item.version && `version ${item.version}`], ", "),
    },
    {
      title: "Details",
      kind: "long",
      cell: ({ details }) => html`<span class="prose">${withCode(describeDetails(details))}</span>`,
    },
  ];
  return answered(useAnswer(ask, [cursor, useCount("refresh")]), ({ items, next_cursor: next }) => {
    if (items.length === 0) return placeholder("No change has been recorded.");
    return html`
      <${Table} label="Changes" columns=${columns} items=${items} look="stacking" />
      ${pager(cursor, next, setCursor)}`;
  });
}

export const AuditPage = () => html`
  <${PageHead} title="Audit" text="Every change and who made it, the newest first. It outlasts a model." />
  <div class="card"><${Audit} /></div>`;
