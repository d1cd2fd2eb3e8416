"""A module that rewrites the question, adds to the instructions, and keeps a count."""

from common import MODEL

from fairlib import Agent, Module


class HelpDesk(Module):
    def on_input(self, text, ctx):
        return text.replace("HQ", "Oslo")

    def instructions(self, ctx):
        return "Answer in one short sentence."

    async def on_output(self, text, ctx):
        number = (ctx.state(self.name) or 0) + 1
        await ctx.asave_state(self.name, number)
        label = f"Reply {number}: "
        return label + text.removeprefix(label)  # the model may have copied the form


agent = Agent(MODEL, modules=[HelpDesk()])
print(agent.chat("Which country is HQ in?"))
print(agent.chat("Which language is spoken there?"))
