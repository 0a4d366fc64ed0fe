// Keeps 120 MiB alive, and makes garbage beside it.
const kept = [];
for (let i = 0; i < 1920 * 3; i++) {
  const block = new Array(8192).fill(i + 0.5);
  if (i % 3 === 0) kept.push(block);
}
console.log(kept.length);
