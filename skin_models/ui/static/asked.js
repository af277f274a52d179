watch("value", () => lab.ask(JSON.parse(element.querySelector("template").dataset.asked)));
