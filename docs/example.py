"""From a raw table to a saved model. Run it from the project's folder."""

import sys

import lm3l

frame = lm3l.read_table("sample_data/heart.csv")
X, y = frame.drop(columns="num"), frame["num"]
graded, new = X.index % 10 != 0, X.index % 10 == 0

# State what you know. The other roles are proposed from the data.
encoder = lm3l.TableEncoder(ignore=["dataset"])
report = lm3l.validate(lm3l.Grader(encoder), X[graded], y[graded])
print(report)

model = report.model  # Fitted on all the graded rows.
print(model.encoder_.evidence_[["role", "reason"]])
print(model.explain(X[new].head(), n=1).join(model.predict_range(X[new].head())))

case = X[new].iloc[model.predict(X[new]).argmax()]
print(model.peers(case, n=3))
print(model.advise(case, to=1))

path = sys.argv[1] if len(sys.argv) > 1 else "heart.lm3l"
model.save(path)
print(lm3l.load(path).predict(X[new]))
