import ms from 'ms';

export function relative(time: string): string {
  const ahead = Date.parse(time) - Date.now();
  const span = ms(Math.max(1000, Math.abs(ahead)));
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}
