for (const input of document.querySelectorAll("input[type=search]")) {
  const rules = input.closest("section").querySelectorAll("tbody code");
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const rule of rules) {
      const text = `${rule.textContent} ${rule.title}`.toLowerCase();
      rule.closest("tr").hidden = !words.every((word) => text.includes(word));
    }
  });
}
