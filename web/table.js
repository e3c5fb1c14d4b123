// Tables. A column has a `title` and a `cell`, and may have a `value` to sort by and a class, `kind`.
import {el} from './dom.js';

const cellOf = (tag, column, ...parts) => el(`${tag}.${column.kind ?? 'number'}`, ...parts);

export const rowOf = (columns, item, properties = {}) =>
  el('tr', properties, columns.map((column) => cellOf('td', column, column.cell(item))));

export const table = (columns, items) =>
  el('.scroller', el('table', el('thead', el('tr', columns.map((column) => cellOf('th', column, column.title)))),
    el('tbody', items.map((item) => rowOf(columns, item)))));

export function sortingHead(columns, {column: chosen, ascending}, choose) {
  return el('thead', el('tr', columns.map((column) => {
    if (!column.value) return cellOf('th', column, column.title);
    const order = column !== chosen ? 'none' : ascending ? 'ascending' : 'descending';
    return cellOf('th', column, {'aria-sort': order}, el('button.link', {onclick: () => choose(column)}, column.title));
  })));
}

// What was not measured comes last either way.
export function sorted(items, {column: {value}, ascending}) {
  return [...items].sort((left, right) => {
    const a = value(left), b = value(right);
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (ascending ? 1 : -1) * (typeof a === 'string' ? a.localeCompare(b) : a - b);
  });
}
