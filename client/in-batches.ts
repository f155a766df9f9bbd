const AT_ONCE = 10;

/** A thousand queries at once would all be woken each time that a connection came free. */
export async function inBatches<T, R>(items: T[], each: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  while (results.length < items.length) {
    results.push(...(await Promise.all(items.slice(results.length, results.length + AT_ONCE).map(each))));
  }
  return results;
}
