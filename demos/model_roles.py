"""Roles are aliases in the settings, so each can be moved to another model without new code."""

from common import MODEL

from fairlib import Agent, Config, ModelManager

chosen = Agent(MODEL).model.describe_config()
same = {"provider": chosen.provider, "model_name": chosen.model_name}
# These would be the `models` section of fair.yaml.
roles = {"tutor": {**same, "max_tokens": 60}, "student": {**same, "max_tokens": 30}}
models = ModelManager(Config(models=roles))

question = Agent(models.get_model("student")).run("Ask one short question about the moon.")
print("Student:", question)
print("Tutor:", Agent(models.get_model("tutor")).run(question))
